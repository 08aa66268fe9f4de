"""Decoding the columns of a delimited trial list, key or score file, block by block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.errors import InputError
from explorer.files.delimited.aliases import MINUS_ONE, NONTARGET, SPOOF, TARGET, parse_label
from explorer.files.delimited.arrow import get_utf8_buffer
from explorer.files.delimited.columns import Block, read_columns
from explorer.files.delimited.reader import DelimitedReader, quote_text
from explorer.files.delimited.sniffer import WHITESPACE
from explorer.files.delimited.spreadsheet import unescape_formula
from explorer.files.ids import Ids
from explorer.files.source import Source
from explorer.files.trials.columns import assign_roles, find_named_columns
from explorer.files.trials.hashing import hash_pairs
from explorer.files.trials.trial_list import TrialList


@dataclass(frozen=True)
class ReadOptions:
    """Which columns to read. See `read_trials` and `read_scores`."""

    columns: str | None = None
    parameter: str = "columns"
    scores: bool = False
    ids: bool = True
    labels: bool = True
    extra_columns: Sequence[str] = ()
    numeric_columns: Sequence[str] = ()
    missing_ok: bool = False
    #: Whether to replace the ids by `TrialList.pair_hashes`.
    hash_ids: bool = False


def stream_text(source: Source, options: ReadOptions) -> Iterator[TrialList]:
    """Yield the trials of ``source`` in blocks, with the columns that ``options`` requests."""
    table = DelimitedReader(source, usual_width=3)
    columns = assign_roles(table, options.scores, options.columns, options.parameter)
    requested = []
    if options.ids:
        requested += ["pair", "side"] if "pair" in columns else ["enrol", "test", "side"]
    if options.labels:
        requested += ["label"] if "label" in columns else ["enrol_speaker", "test_speaker"]
    roles = {role: columns[role] for role in requested if role in columns}
    extra = find_named_columns(table, options.extra_columns, options.missing_ok)
    numeric = find_named_columns(table, options.numeric_columns, options.missing_ok)
    numbers = [*numeric.values(), *([columns["score"]] if options.scores else [])]
    nullable = set(extra.values()) - set(roles.values())
    shared = {column for role, column in roles.items() if role not in ("enrol", "test")} | set(extra.values())
    unencoded = set(roles.values()) - shared if options.hash_ids else set()
    label_values: set[int | None] = set()
    for block in read_columns(table, [*roles.values(), *extra.values()], numbers, nullable, unencoded):
        decoder = _BlockDecoder(table, block, roles)
        is_target, is_spoof = decoder.decode_labels(label_values)
        trials = TrialList(
            *decoder.decode_ids(),
            scores=block.numbers[-1] if options.scores else None,
            is_target=is_target,
            name=table.name,
            is_side_b=decoder.decode_sides(),
            is_spoof=is_spoof,
            extra=dict(zip(extra, block.texts[len(roles) :], strict=True)),
            numeric=dict(zip(numeric, block.numbers, strict=False)),
            headings=tuple(table.layout.header or ()),
            has_labels="label" in columns or {"enrol_speaker", "test_speaker"} <= set(columns),
        )
        if options.hash_ids and trials.enrol is not None and trials.test is not None:
            trials = replace(trials, enrol=None, test=None, pair_hashes=hash_pairs(trials.enrol, trials.test))
        yield trials


class _BlockDecoder:
    """Converts the text columns of one block, whose first are those of ``roles``, to the columns of a `TrialList`."""

    def __init__(self, table: DelimitedReader, block: Block, roles: dict[str, int]) -> None:
        self._table, self._lines, self._columns = table, block.lines, roles
        self._cells = dict(zip(roles, block.texts, strict=False))

    def decode_ids(self) -> tuple[Ids | None, Ids | None]:
        if "pair" not in self._cells:
            return self._unescape_ids("enrol"), self._unescape_ids("test")
        pairs = [name.split("*") for name in self._cells["pair"].names]
        self._check_cells("pair", [len(ids) == 2 and all(ids) for ids in pairs], "It must be enrol*test")
        enrol, test = (Ids.from_names(ids)[self._cells["pair"].codes] for ids in zip(*pairs, strict=True))
        return enrol, test

    def decode_labels(self, seen_values: set[int | None]) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return is_target and is_spoof. ``seen_values`` accumulates the numeric labels of all blocks."""
        if {"enrol_speaker", "test_speaker"} <= set(self._cells):
            claimed = self._cells["enrol_speaker"]
            return claimed.codes == self._cells["test_speaker"].encode_with(claimed).codes, None
        if (cells := self._cells.get("label")) is None:
            return None, None
        values = list(map(parse_label, cells.names))
        allowed = "Use target/nontarget, tgt/imp, 1/0, true/false, or spoof"
        self._check_cells("label", [value is not None for value in values], allowed)
        seen_values.update(value for name, value in zip(cells.names, values, strict=True) if not name[0].isalpha())
        if {NONTARGET, MINUS_ONE} <= seen_values:
            raise InputError(f"{self._table.name} has both 0 and -1 as labels, so the non-target label is ambiguous.")
        return cells.expand_values(np.array(values) == TARGET), cells.expand_values(np.array(values) == SPOOF)

    def decode_sides(self) -> np.ndarray | None:
        if (cells := self._cells.get("side")) is None:
            return None
        self._check_cells("side", [name.lower() in ("a", "b") for name in cells.names], "It must be A or B")
        return cells.expand_values([name.lower() == "b" for name in cells.names])

    def _unescape_ids(self, role: str) -> Ids | None:
        """Undo the writer's `escape_formula`, which applies to CSV and TSV with a header."""
        ids, layout = self._cells.get(role), self._table.layout
        may_be_escaped = layout.header and layout.separator != WHITESPACE
        if ids is None or not may_be_escaped or b"'" not in get_utf8_buffer(ids.dictionary)[0]:
            return ids
        return Ids.from_names(map(unescape_formula, ids.names))[ids.codes]

    def _check_cells(self, role: str, is_valid: list[bool], requirement: str) -> None:
        """Raise for the first line with an invalid cell; ``is_valid`` has one entry per distinct cell."""
        if not all(is_valid):
            cell, column = self._cells[role].names[is_valid.index(False)], self._columns[role]
            line = next(line for line, cells in self._table.parse_rows(self._lines) if cells[column] == cell)
            raise self._table.make_line_error(line, f"has the {role} {quote_text(cell)}. {requirement}")
