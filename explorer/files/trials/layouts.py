"""The known column orders of trial lists, keys and score files without a header, and how well a table matches each."""

import math
import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

from explorer.files.delimited.aliases import NUMBER, parse_number
from explorer.files.delimited.sniffer import WHITESPACE, ZERO_PADDED, ColumnType, Layout

#: The column index of each role.
Columns = dict[str, int]

#: ``pair`` is ``enrol*test``. A trial is a target if ``enrol_speaker`` equals ``test_speaker``.
ROLES = ("enrol", "test", "score", "label", "side", "pair", "enrol_speaker", "test_speaker")
#: Roles that identify a layout, but whose columns are not read.
IGNORED_ROLES = ("index", "name", "attack", "quality")

_LAYOUTS = (
    "enrol,test",
    "enrol,test,label",  # Kaldi
    "label,enrol,test",  # VoxCeleb
    "enrol,test,side",  # NIST, until 2012
    "enrol,test,side,label",
    "enrol,test,side,score",
    "enrol,test,score",  # Kaldi
    "score,enrol,test",  # VoxSRC
    "enrol,test,score,label",  # WeSpeaker
    "enrol,test,score,label,quality,quality,quality,quality",  # WeSpeaker, after AS-norm
    "enrol,test,label,score",  # SpeechBrain
    "label,enrol,test,score",
    "score,label,enrol,test",
    "enrol,test,attack,label",  # ASVspoof
    "enrol,test,attack,label,score",
    "enrol_speaker,test_speaker,test,score",  # Bob
    "enrol_speaker,enrol,test_speaker,test,score",
    "pair",  # ESPnet
    "pair,label",
    "pair,score",
    "pair,score,label",
    "name,score,label",
    "name,label,score",
    "score,label",
    "label,score",
    "score",
)

_PATTERNS = {
    # NIST's calls have the sides A and B, which are different recordings under one segment id.
    "side": re.compile(r"[ab]", re.IGNORECASE),
    "pair": re.compile(r"[^*]+\*[^*]+"),
    "attack": re.compile(r"bonafide|spoof|a\d+|-", re.IGNORECASE),
}
_ID_ROLES = ("enrol", "test", "enrol_speaker", "test_speaker", "name")

# Penalties, from weak to strong evidence against a layout.
_SEQUENTIAL_INDEX, _INTEGER_SCORE, _UNSPLIT_NAME, _IMPLAUSIBLE_ID = 1, 2, 3, 10
_SHORT_PATTERN, _SHUFFLED_INDEX = _SEQUENTIAL_INDEX, _INTEGER_SCORE


def matches_pattern(layout: Layout, column: int, role: str) -> bool:
    """Return whether most sample cells of ``column`` have the syntax of ``role``: side, pair or attack."""
    cells = layout.get_sample_column(column)
    return 2 * sum(bool(_PATTERNS[role].fullmatch(cell)) for cell in cells) > len(cells)


def match_layouts(layout: Layout, needs_scores: bool) -> dict[str, Columns]:
    """Return the known layouts that match the table best, by their roles in order. Several mean that it is ambiguous.

    Args:
        layout: the table's sample and column types.
        needs_scores: whether it is read as a score file; otherwise as a trial list or key.
    """
    # pandas writes its index before any of them.
    candidates = [*_LAYOUTS, *(f"index,{order}" for order in _LAYOUTS if "test" in order)]
    matches = {}
    get_penalty = cache(partial(_get_penalty, layout, needs_scores=needs_scores))
    for order in candidates:
        roles = order.split(",")
        if needs_scores:
            # A CSV key with an index is a candidate so that its numeric ids are not read as scores.
            is_relevant = "score" in roles or ({"index", "label"} <= set(roles) and layout.separator != WHITESPACE)
        else:
            is_relevant = "test" in roles or "pair" in roles
        if is_relevant and len(roles) == len(layout.data_columns):
            columns = dict(zip(roles, layout.data_columns, strict=True))
            penalties = list(map(get_penalty, roles, layout.data_columns))
            if None not in penalties and _is_consistent(layout, columns):
                matches[order] = sum(filter(None, penalties)), columns
    best = min((penalty for penalty, _ in matches.values()), default=0)
    # A wrong id fails at its lookup, but nothing would detect a wrong score column.
    if needs_scores and best >= _IMPLAUSIBLE_ID:
        return {}
    return {order: columns for order, (penalty, columns) in matches.items() if penalty == best}


def _get_penalty(layout: Layout, role: str, column: int, needs_scores: bool) -> int | None:
    """Return the evidence against ``column`` having ``role``; None if that is impossible."""
    column_type, cells = layout.column_types[column], layout.get_sample_column(column)
    has_decimals = column_type.is_number and 2 * sum("." in cell or "," in cell for cell in cells) > len(cells)
    if role in _PATTERNS:
        return (_SHORT_PATTERN if role == "side" else 0) if matches_pattern(layout, column, role) else None
    if role in _ID_ROLES:
        if has_decimals or column_type is ColumnType.LABEL_WORD or matches_pattern(layout, column, "pair"):
            return _IMPLAUSIBLE_ID
        return (_UNSPLIT_NAME if column_type is ColumnType.TEXT else None) if role == "name" else 0
    if role == "label":
        return 0 if column_type.is_label else None
    if not column_type.is_number or any(map(ZERO_PADDED.fullmatch, cells)):
        return None
    values = [parse_number(cell) for cell in cells if NUMBER.fullmatch(cell)]
    is_integer = all(value.is_integer() for value in values if math.isfinite(value))
    if role == "index":
        steps = [second - first for first, second in pairwise(values)]
        if len(steps) > 1 and steps.count(1) > 0.9 * len(steps):
            # Between spaces, which is not pandas' default, the numbers may as well be sequential ids.
            return _SHUFFLED_INDEX if layout.separator == WHITESPACE else _SEQUENTIAL_INDEX
        # Resampled rows repeat their index. In a score file, repeated integers are more probably ids.
        return _SHUFFLED_INDEX if is_integer and (len(set(cells)) == len(cells) or not needs_scores) else None
    return _INTEGER_SCORE if role == "score" and is_integer and not has_decimals else 0


def _is_consistent(layout: Layout, columns: Columns) -> bool:
    """Return whether the sample satisfies the constraints between these columns."""
    cells = {role: layout.get_sample_column(column) for role, column in columns.items()}
    if "test_speaker" in cells:
        claimed, real = cells["enrol_speaker"], cells["test_speaker"]
        has_targets = any(map(str.__eq__, claimed, real))
        return has_targets and len(set(claimed)) < len(claimed) and _is_function(cells["test"], real)
    if list(columns) == ["label", "enrol", "test", "score"]:  # or Bob's layout, with the speakers 0 and 1
        return _is_function(list(zip(cells["enrol"], cells["test"], strict=True)), cells["label"])
    return True


def _is_function(arguments: Sequence[object], values: Sequence[str]) -> bool:
    """Return whether equal ``arguments`` always have equal ``values``."""
    return len(set(zip(arguments, values, strict=True))) == len(set(arguments))
