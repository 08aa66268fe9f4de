"""Memoization by identity, for arguments such as arrays that are not hashable."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Owner = TypeVar("Owner")
Key = TypeVar("Key")
Value = TypeVar("Value")


def memoize_last_call(method: Callable[[Owner, Key], Value]) -> Callable[[Owner, Key], Value]:
    """Cache the last result of a one-argument ``method`` on its instance, keyed by the argument's identity."""
    attribute_name = f"_last_{method.__name__}"

    @wraps(method)
    def wrapper(owner: Owner, key: Key) -> Value:
        last = vars(owner).get(attribute_name)
        if last is None or last[0] is not key:
            last = vars(owner)[attribute_name] = (key, method(owner, key))
        return last[1]

    return wrapper
