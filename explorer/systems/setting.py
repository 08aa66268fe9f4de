"""The declaration of one setting, from which its flag, URL parameter, page control and validation are derived."""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal

from explorer.errors import InputError, format_parameter

_BOOLEANS = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}


@dataclass(frozen=True, eq=False)
class Setting:
    """A named value of an experiment, or a hyperparameter of a system.

    Attributes:
        name: the Python keyword and URL parameter. The flag is the same with hyphens.
        label: the control's label on the page.
        help: the flag's help text, in ASCII and without the default.
        default: the value when none is given.
        kind: the type of value, which selects the parser and the page control.
        choices: value → label, for the kind ``choice``.
        bounds: the inclusive range of a ``number`` or an ``integer``.
        none_text: the text that stands for None, if None is allowed.
        convert: the parser of the other kinds. It raises `InputError` for an invalid value.
        metavar: the value's placeholder in the help text, if the kind does not imply one.
        group: the section of the sidebar; None if the page has no control for it.
        stops: the positions of the page's slider. A URL may give any value between the first and the last.
        search: ``search(held_out, system, recipe, names)`` → the best values of the hyperparameters ``names``.
        fallback: the value to use if the default is None and there are too few speakers for ``search``.
    """

    name: str
    label: str
    help: str
    default: Any
    kind: Literal["number", "integer", "boolean", "choice", "duration", "systems", "text"] = "number"
    choices: Mapping[str, str] = field(default_factory=dict)
    bounds: tuple[float, float] = (0, 1)
    none_text: str | None = None
    convert: Callable[[Any], Any] = str
    metavar: str | None = None
    group: str | None = None
    stops: tuple[float, ...] = ()
    search: Callable[..., dict[str, float]] | None = None
    fallback: float | None = None

    def parse(self, value: Any) -> Any:
        """Validate a value or its text form.

        Args:
            value: such as ``2.0`` or ``"2"``.

        Returns:
            The value in its canonical type.

        Raises:
            InputError: naming the setting, the allowed values and ``value``.
        """
        text = str(value).strip().lower()
        if self.none_text and (value is None or text == self.none_text):
            return None
        try:
            if self.kind == "boolean":
                return _BOOLEANS[text]
            if self.kind == "choice":
                return {choice: choice for choice in self.choices}[text]
            if self.kind not in ("number", "integer"):
                return self.convert(value)
            number = int(text) if self.kind == "integer" else float(text)
            if not self.bounds[0] <= number <= self.bounds[1]:
                raise ValueError(number)
            return number
        except InputError as error:
            raise InputError(f"{format_parameter(self.name)}: {error}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            message = f"{format_parameter(self.name)} must be {self._describe_allowed()}; got {str(value)[:60]!r}."
            raise InputError(message) from None

    def format(self, value: Any) -> str:
        """Return the text that `parse` reads back as exactly ``value``."""
        if value is None:
            return str(self.none_text)
        if isinstance(value, tuple):
            return ",".join(value)
        return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")

    def is_fitted(self, value: Any) -> bool:
        """Return whether ``value`` asks for this hyperparameter to be chosen on held-out speakers."""
        return value is None and self.none_text == "fitted"

    def as_field(self) -> Any:
        """Return a dataclass field with this default, which `get_settings` maps back to this setting."""
        return field(default=self.default, metadata={"setting": self})

    def _describe_allowed(self) -> str:
        interval = f"in [{self.bounds[0]:,.10g}, {self.bounds[1]:,.10g}]"
        allowed = {
            "boolean": "true or false",
            "choice": f"one of {', '.join(self.choices)}",
            "number": f"a number {interval}",
            "integer": f"an integer {interval}",
        }.get(self.kind, str(self.metavar))
        return f"{allowed} or {self.none_text!r}" if self.none_text else allowed


def get_settings(cls: Any) -> dict[str, Setting]:
    """Return the settings of a dataclass whose fields come from `Setting.as_field`, by name."""
    declared: tuple[Field[Any], ...] = fields(cls)
    return {each.name: each.metadata["setting"] for each in declared}


def parse_fields(instance: Any) -> None:
    """Replace each field of a frozen dataclass by its validated value."""
    for name, setting in get_settings(instance).items():
        object.__setattr__(instance, name, setting.parse(getattr(instance, name)))


def make_logarithmic_stops(low: float, high: float) -> tuple[float, ...]:
    """Return ten round slider positions per decade, from ``low`` to ``high`` inclusive."""
    stops = (float(f"{step}e{power}") for power in range(-5, 5) for step in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    return tuple(stop for stop in stops if low <= stop <= high)


FRACTION_STOPS = tuple(tenths / 10 for tenths in range(11))
