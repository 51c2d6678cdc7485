"""Aligns rows of text in columns."""

import sys
from collections.abc import Container, Sequence

COLUMN_SEPARATOR = "  "


def format_table(
    rows: Sequence[Sequence[str]],
    *,
    right_aligned: Container[int] = (),
    indent: str = "",
    max_column_width: int = sys.maxsize,
) -> list[str]:
    """Return one line per row, without trailing spaces. All rows must have the same length.

    `right_aligned` holds column indices. A cell longer than `max_column_width` is not truncated:
    it shifts the rest of its own row instead of widening the column.
    """
    widths = [min(max_column_width, max(map(len, column))) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (
            cell.rjust(width) if index in right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        lines.append((indent + COLUMN_SEPARATOR.join(cells)).rstrip())
    return lines
