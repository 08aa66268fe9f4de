"""A section's files and field texts, and the results computed from them."""

import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Generic, Self, TypeVar

from explorer.compute.cache import Cache
from explorer.errors import InputError, collect_input_warnings, use_parameter_formatter
from explorer.files.source import Upload

Value = TypeVar("Value")


@dataclass(frozen=True)
class Slot:
    """A row of the Files card.

    Attributes:
        role: the name of the parameter that receives its files.
        label, hint: shown in the row.
        pattern: a regular expression for the lower-case names of the files that belong here.
        capacity: the maximum number of files.
        is_default: whether it takes a file whose name matches no slot's pattern.
    """

    role: str
    label: str
    hint: str
    pattern: str = ""
    capacity: int = 1
    is_default: bool = False


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """The ``value`` of a computation, or None and its ``error_message``; and its input ``warnings``."""

    value: Value | None
    error_message: str
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class UploadState:
    """Every change returns a new state with an empty cache, so no result outlives the files that it came from.

    Attributes:
        labels: parameter name → the label of its row or field, for error messages.
        files: role → its files; never an empty tuple.
        texts: field name → its text; never empty.
        is_example: whether the files are the simulated examples.
    """

    labels: Mapping[str, str]
    files: Mapping[str, tuple[Upload, ...]] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)
    is_example: bool = False
    _cache: Cache = field(default_factory=lambda: Cache(sys.maxsize), init=False)
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False)

    def get_arguments(self, *names: str) -> dict[str, Any]:
        """Return the first file or the text of each of the slots and fields ``names`` that is not empty."""
        values = {role: files[0] for role, files in self.files.items()} | dict(self.texts)
        return {name: values[name] for name in names if name in values}

    def get_condition_columns(self) -> list[str]:
        """Return the comma-separated items of the field ``by``."""
        return list(dict.fromkeys(filter(None, map(str.strip, self.texts.get("by", "").split(",")))))

    def count_bytes(self) -> int:
        """Return the total size of the files."""
        return sum(len(file.data) for files in self.files.values() for file in files)

    def add_file(self, slot: Slot, file: Upload) -> Self:
        """Return a state with ``file`` in ``slot``.

        It replaces the file of a slot with capacity 1. In a larger slot, a name that is in use gets a number.

        Raises:
            InputError: a larger slot is full.
        """
        others = self.files.get(slot.role, ()) if slot.capacity > 1 else ()
        if file in others:
            return self
        if len(others) >= slot.capacity:
            raise InputError(f"{file.name} was not added: “{slot.label}” takes at most {slot.capacity} files.")
        names = (f"{file.name} ({number})" if number > 1 else file.name for number in count(1))
        name = next(name for name in names if all(other.name != name for other in others))
        return replace(self, files={**self.files, slot.role: (*others, replace(file, name=name))})

    def remove_file(self, role: str, name: str) -> Self:
        """Return a state without the file ``name`` of ``role``."""
        files = {**self.files, role: tuple(file for file in self.files.get(role, ()) if file.name != name)}
        return replace(self, files={key: value for key, value in files.items() if value})

    def set_text(self, name: str, text: str) -> Self:
        """Return a state whose field ``name`` has ``text``."""
        return replace(self, texts={key: value for key, value in {**self.texts, name: text}.items() if value})

    def try_compute(self, compute: Callable[[], Value]) -> Outcome[Value]:
        """Call ``compute``, and return its value or its `InputError`, with its warnings."""

        def format_label(name: str) -> str:
            return f"“{self.labels[name]}”" if name in self.labels else name

        with collect_input_warnings() as messages, use_parameter_formatter(format_label):
            try:
                return Outcome(compute(), "", messages)
            except InputError as error:
                return Outcome(None, str(error), messages)

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Outcome[Value]:
        """Return `try_compute` of ``compute``, cached under ``key``."""
        return self._cache.get(key, lambda: self.try_compute(compute))

    def get_latest(self, key: Hashable, create: Callable[[], Value]) -> Value:
        """Return the value of ``create``, which is cached only until a call with another ``key``."""
        latest = self._latest.get("entry")
        if latest is None or latest[0] != key:
            latest = self._latest["entry"] = key, create()
        value: Value = latest[1]
        return value
