"""Draws a history's readings, posterior and alerts on one time axis.

Time is divided into as many columns as a screen can show, so a year costs no more to draw than a
day. A column shows its maximum posterior and any alarm, so that no brief event is lost.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.path import Path

from edged.analysis.intervals import FloatArray, Intervals, clip_intervals, merge_intervals
from edged.analysis.report.plot_style import (
    COLORS,
    TEXT_COLOR,
    THRESHOLD_COLOR,
    configure_posterior_axis,
    to_label,
)
from edged.analysis.report.replay_trace import UNKNOWN_LABEL, ReplayTrace
from edged.config.values import DAY

COLUMNS_PER_INCH = 60
MAX_LANE_COUNT = 24
INACTIVE_COLORS = {"clear": "#e4e7eb", "off": "#e4e7eb"}
ACTIVE_COLORS = {"alarm": TEXT_COLOR, "on": TEXT_COLOR}
OTHER_COLOR, EPISODE_COLOR = "#9aa5b1", "#bfe6d4"
# In inches.
WIDE_WIDTH, NARROW_WIDTH = 10.8, 4.0
PLOT_HEIGHT, LANE_HEIGHT, FOOTER_HEIGHT, CHARACTER_WIDTH = 1.7, 0.22, 0.5, 0.078


def select_lanes(trace: ReplayTrace, names: Sequence[str]) -> list[str]:
    """Return the MAX_LANE_COUNT names with the most changes, in the order of `names`."""
    most_active = sorted(names, key=lambda name: -len(trace.readings[name].times))[:MAX_LANE_COUNT]
    return [name for name in names if name in most_active]


def assign_colors(trace: ReplayTrace, lanes: Sequence[str]) -> dict[str, str]:
    """Return a color by reading label. The least frequent labels get none, and use OTHER_COLOR."""
    labels = list(trace.label_codes)
    counts = Counter(labels[int(code)] for lane in lanes for code in trace.readings[lane].states)
    del counts[UNKNOWN_LABEL]
    colors = {
        label: color
        for label, color in (INACTIVE_COLORS | ACTIVE_COLORS).items()
        if label in counts
    }
    others = (label for label, _ in counts.most_common() if label not in colors)
    return colors | dict(zip(islice(others, len(COLORS)), COLORS, strict=False))


def draw_timeline(
    width: float,
    trace: ReplayTrace,
    lanes: Sequence[str],
    zone: tzinfo | None,
    alert: tuple[str, float] | None = None,
    episodes: Intervals | None = None,
) -> Axes:
    """Return the axes of the lanes. `alert` is the name and threshold of the posterior to draw."""
    end = max(trace.end, trace.start + 1)
    edges = np.linspace(trace.start, end, round(COLUMNS_PER_INCH * width))
    labels = [to_label(name, 16 if width == NARROW_WIDTH else 28) for name in lanes]
    left = max(0.9, 0.2 + CHARACTER_WIDTH * max(map(len, labels), default=0)) / width
    lanes_height = LANE_HEIGHT * max(1, len(lanes))
    height = FOOTER_HEIGHT + lanes_height + (PLOT_HEIGHT + 0.2 if alert else 0.05)
    figure = Figure(figsize=(width, height))
    lane_axes = figure.add_axes((left, FOOTER_HEIGHT / height, 0.98 - left, lanes_height / height))
    _draw_lanes(lane_axes, trace, lanes, edges)
    lane_axes.set_yticks(range(len(lanes)), labels)
    lane_axes.tick_params(axis="y", length=0)
    lane_axes.spines["left"].set_visible(False)
    tick_count = round(width)
    locator = AutoDateLocator(zone, tick_count // 2, tick_count + 1)  # type: ignore[no-untyped-call]
    lane_axes.xaxis.set_major_locator(locator)
    lane_axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=zone))  # type: ignore[no-untyped-call]
    limits = edges[0] / DAY, edges[-1] / DAY
    lane_axes.set(xlim=limits, ylim=(max(1, len(lanes)) - 0.5, -0.5))
    if alert:
        bottom = (FOOTER_HEIGHT + lanes_height + 0.1) / height
        posterior_axes = figure.add_axes((left, bottom, 0.98 - left, PLOT_HEIGHT / height))
        _draw_posterior(posterior_axes, trace, *alert, edges)
        if episodes is not None:
            intervals = _widen_to_columns(clip_intervals(episodes, edges[0], edges[-1]), edges)
            posterior_axes.add_collection(
                PolyCollection(
                    list(_build_bars(intervals, 1e-20, 2)), facecolors=EPISODE_COLOR, zorder=0
                )
            )
        posterior_axes.set(xlim=limits, xticks=[], ylabel="posterior")
    return lane_axes


def _draw_posterior(
    axes: Axes, trace: ReplayTrace, alert: str, threshold: float, edges: FloatArray
) -> None:
    maxima = _compute_column_maxima(trace.alert_states[alert], edges)
    minimum = max(float(maxima.min()), threshold * 1e-6)
    configure_posterior_axis(axes, minimum, threshold)
    heights = np.maximum(np.r_[maxima, maxima[-1]], axes.get_ylim()[0] * 1.1)
    axes.step(edges / DAY, heights, where="post", color=COLORS[0], linewidth=1.2)
    sent = trace.sent[alert]
    _, first_indices = np.unique(np.searchsorted(edges, sent.times), return_index=True)
    times, posteriors = (
        np.array(sent.times)[first_indices],
        np.array(sent.posteriors)[first_indices],
    )
    axes.plot(
        times / DAY, np.maximum(posteriors, minimum), "^", color=THRESHOLD_COLOR, clip_on=False
    )
    axes.grid(True, axis="y")


def _compute_column_maxima(alert_states: FloatArray, edges: FloatArray) -> FloatArray:
    times, values = np.r_[-np.inf, alert_states[:, 0]], np.r_[0.0, alert_states[:, 1]]
    maxima = values[np.searchsorted(times, edges[:-1], "right") - 1]
    inside = (times >= edges[0]) & (times < edges[-1])
    np.maximum.at(maxima, np.searchsorted(edges, times[inside], "right") - 1, values[inside])
    return np.asarray(maxima)


def _draw_lanes(axes: Axes, trace: ReplayTrace, lanes: Sequence[str], edges: FloatArray) -> None:
    colors = assign_colors(trace, lanes)
    palette = np.array(
        ["", *(colors.get(label, OTHER_COLOR) for label in list(trace.label_codes)[1:])]
    )
    # Later colors are drawn on top, so that an inactive state never hides an alarm.
    order = [*INACTIVE_COLORS.values(), OTHER_COLOR, *COLORS, *ACTIVE_COLORS.values()]
    bars: dict[str, list[FloatArray]] = {color: [] for color in order}
    for row, lane in enumerate(lanes):
        series = trace.readings[lane]
        ends = np.r_[series.times, np.inf]
        intervals = np.column_stack([ends[:-1], ends[1:]])
        segment_colors = palette[series.states]
        for color in bars.keys() & set(segment_colors.tolist()):
            segments = _widen_to_columns(
                clip_intervals(intervals[segment_colors == color], edges[0], edges[-1]), edges
            )
            bars[color].append(_build_bars(segments, row - 0.36, row + 0.36))
    # One path for each color, because each path has a fixed cost in time and in bytes.
    paths = {
        color: Path.make_compound_path_from_polys(np.concatenate(polygons))
        for color, polygons in bars.items()
        if any(map(len, polygons))
    }
    collection = PathCollection(list(paths.values()), facecolors=list(paths), linewidths=0)
    axes.add_collection(collection, autolim=False)


def _widen_to_columns(intervals: Intervals, edges: FloatArray) -> Intervals:
    """Extend each interval to at least the width of one column."""
    ends = np.maximum(intervals[:, 1], intervals[:, 0] + edges[1] - edges[0])
    return merge_intervals(np.column_stack([intervals[:, 0], ends]))


def _build_bars(intervals: Intervals, low: float, high: float) -> FloatArray:
    """Return a rectangle for each interval, as [interval, corner, coordinate]."""
    x = intervals[:, [0, 1, 1, 0]] / DAY
    return np.stack([x, np.broadcast_to([low, low, high, high], x.shape)], axis=-1)
