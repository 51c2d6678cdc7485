"""Formats measurements, and whether they meet their targets, as Markdown tables."""

import math
import os
import platform
import sys
from collections.abc import Sequence


def compute_percentile(samples: Sequence[float], fraction: float) -> float:
    return sorted(samples)[math.ceil(len(samples) * fraction) - 1]


def format_value(value: float | None, unit: str = "") -> str:
    """Format with at least three significant digits. None means not measured."""
    if value is None:
        return ""
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits} {unit}".strip()


def format_target_result(is_met: bool | None) -> str:
    return {True: "met", False: "MISSED", None: ""}[is_met]


def print_progress(activity: str) -> None:
    print(f"... {activity}", file=sys.stderr, flush=True)


def print_machine() -> None:
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f} at the start",
        flush=True,
    )


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns that are empty throughout are left out."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = list(zip(*columns, strict=True))
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)
