"""The style, axes and HTML embedding that all figures share."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from math import ceil, floor, log10
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a5c00")
TEXT_COLOR, MUTED_COLOR, THRESHOLD_COLOR = "#1f2933", "#7b8794", "#c4320a"
MIN_PLOTTED_PROBABILITY = 1e-14
PIXELS_PER_INCH = 96

STYLE: dict[Any, Any] = {
    # User text is not parsed as mathtext, and the browser renders it, so any script works.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "edged",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.color": TEXT_COLOR,
    "axes.edgecolor": MUTED_COLOR,
    "axes.labelcolor": TEXT_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "grid.color": "#e4e7eb",
}


@contextmanager
def apply_style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def create_chart(xlabel: str, ylabel: str, right: float = 0.95) -> Axes:
    """Return axes sized for a phone screen. Fixed margins avoid a slow layout pass."""
    axes = Figure(figsize=(4.0, 2.9)).add_axes((0.2, 0.17, right - 0.2, 0.79))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(True)
    return axes


def format_percent(probability: float, _: object = None) -> str:
    return f"{probability * 100:g}%" if probability > 0.9e-5 else f"1e{log10(probability):.0f}"


def configure_log_axis(axis: Axis, min_value: float, max_tick_count: int = 6) -> float:
    """Set the ticks of a logarithmic probability axis, and return its lower limit."""
    min_exponent = min(-1, floor(log10(max(min_value, MIN_PLOTTED_PROBABILITY))))
    stride = ceil(-min_exponent / (max_tick_count - 1))
    axis.set_major_locator(
        FixedLocator([10.0**power for power in range(0, min_exponent - 1, -stride)])
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(format_percent))
    return 10.0**min_exponent


def configure_posterior_axis(axes: Axes, min_value: float, threshold: float) -> None:
    axes.axhline(threshold, color=THRESHOLD_COLOR, linestyle="--", linewidth=1)
    # Set the limits first: autoscaling a logarithmic axis fails if every posterior is 0.
    axes.set_ylim(MIN_PLOTTED_PROBABILITY, 1)
    axes.set_yscale("log")
    axes.set_ylim(configure_log_axis(axes.yaxis, min(min_value, threshold / 2)), 1.4)


def to_label(text: str, max_length: int = 28) -> str:
    """Shorten `text` to `max_length`, and replace the control characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def render_image(axes: Axes, description: str, narrow_axes: Axes | None = None) -> str:
    """Return an img element, in which an SVG cannot run scripts and its ids cannot collide."""
    width = round(axes.figure.bbox.width / axes.figure.dpi * PIXELS_PER_INCH)
    tag = f'<img alt="{escape(description)}" style="--width:{width}px" src="{_to_data_url(axes)}">'
    if not narrow_axes:
        return tag
    source = f'<source media="(max-width: 40rem)" srcset="{_to_data_url(narrow_axes)}">'
    return f"<picture>{source}{tag}</picture>"


def _to_data_url(axes: Axes) -> str:
    figure, svg = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
