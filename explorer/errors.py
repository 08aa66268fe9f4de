"""The one exception that bad input raises, and the formatting and checks that its messages share."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import SupportsFloat, SupportsIndex

_parameter_formatter: ContextVar[Callable[[str], str]] = ContextVar("parameter_formatter", default=str)
_warning_messages: ContextVar[list[str] | None] = ContextVar("warning_messages", default=None)


class InputError(ValueError):
    """Input that cannot be used. The message names the item and, where there is one, the fix."""


class InputWarning(UserWarning):
    """Input that was used, but not exactly as requested."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if (messages := _warning_messages.get()) is not None:
            messages.append(message)


@contextmanager
def collect_input_warnings() -> Iterator[list[str]]:
    """Yield a list of the messages of this context's `InputWarning`. Unlike ``catch_warnings``, it is thread-safe."""
    messages: list[str] = []
    token = _warning_messages.set(messages)
    try:
        yield messages
    finally:
        _warning_messages.reset(token)


def format_parameter(name: str) -> str:
    """A parameter as the caller knows it: ``key_columns`` in Python, ``--key-columns`` on the command line."""
    return _parameter_formatter.get()(name)


@contextmanager
def use_parameter_formatter(formatter: Callable[[str], str]) -> Iterator[None]:
    """Make `format_parameter` call ``formatter``, which maps a Python parameter name to its label, in this context."""
    token = _parameter_formatter.set(formatter)
    try:
        yield
    finally:
        _parameter_formatter.reset(token)


def format_first_item(items: Sequence[object]) -> str:
    """Name the first of several invalid items and count the others."""
    others = len(items) - 1
    return repr(str(items[0])) + (f" (and {others:,} other{'s' * (others > 1)})" if others else "")


def check_positive(name: str, value: float) -> None:
    """Raise `InputError` unless the parameter ``name`` is a finite number above zero."""
    if not (isinstance(value, SupportsFloat) and math.isfinite(value) and value > 0):
        raise InputError(f"{name} must be a finite number above zero; got {value}.")


def check_count(name: str, value: int, minimum: int) -> None:
    """Raise `InputError` unless the parameter ``name`` is an integer of at least ``minimum``."""
    if not isinstance(value, SupportsIndex) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}.")


def check_between(name: str, value: float, low: float, high: float) -> None:
    """Raise `InputError` unless the parameter ``name`` is a number in [``low``, ``high``]."""
    if not (isinstance(value, SupportsFloat) and low <= value <= high):
        raise InputError(f"{name} must lie between {low:g} and {high:g}; got {value}.")
