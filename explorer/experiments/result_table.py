"""A table of results that the command line, the page and the notebooks can each show in their own way."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ResultTable:
    """``columns`` maps each heading to the format of its values. None in a row means that there is no such figure."""

    title: str
    note: str
    columns: dict[str, str]
    rows: list[tuple[Any, ...]]

    def texts(self) -> list[list[str]]:
        """Every cell, formatted."""
        formats = self.columns.values()
        return [
            ["–" if cell is None else format(cell, spec) for cell, spec in zip(row, formats, strict=True)]
            for row in self.rows
        ]

    def records(self) -> list[dict[str, Any]]:
        """Every row, as heading → value."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def markdown(self) -> str:
        """Padded, so that it reads well in a terminal too. Numbers align right."""
        lines = [list(self.columns), *self.texts()]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        numeric = [bool(spec) for spec in self.columns.values()]
        lines.insert(1, ["-" * (width - 1) + "-:"[right] for width, right in zip(widths, numeric, strict=True)])
        grid = [
            "| "
            + " | ".join(
                f"{cell:{'<>'[right]}{width}}" for cell, width, right in zip(line, widths, numeric, strict=True)
            )
            + " |"
            for line in lines
        ]
        return "\n\n".join(filter(None, [f"### {self.title}", self.note, "\n".join(grid)]))

    def _repr_markdown_(self) -> str:
        return self.markdown()
