"""Draws one connected component in columns: context, causes by depth, then sensors."""

from typing import NamedTuple
from unicodedata import east_asian_width

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from edged.analysis.network_layout import assign_columns, find_drawn_parents
from edged.analysis.report.plot_style import MUTED_COLOR, to_label
from edged.config.network import is_tracked
from edged.config.schema import Home

FILL_COLORS = {"context": "#e9ecef", "cause": "#fdf0cf", "event": "#fbc9b8", "sensor": "#d3e8f6"}
# In inches.
ROW_HEIGHT = 0.42
BOX_HEIGHT = 0.26
COLUMN_GAP = 0.62
CHARACTER_WIDTH = 0.074
ARROWHEAD_SIZE = 0.07

Point = tuple[float, float]


class _Box(NamedTuple):
    left: float
    right: float
    center_y: float


def draw_network(component: Home, event_causes: set[str]) -> Axes:
    parents = find_drawn_parents(component)
    columns = assign_columns(component, parents)
    labels = {name: to_label(name) for column in columns for name in column}
    for name, cause in component.causes.items():
        if is_tracked(cause):
            labels[name] += " ↻"
    row_count = max(map(len, columns))
    boxes: dict[str, _Box] = {}
    left = 0.05
    for column in columns:
        width = 0.2 + CHARACTER_WIDTH * max(_estimate_text_width(labels[name]) for name in column)
        for index, name in enumerate(column):
            center_y = (index + 0.5) * row_count * ROW_HEIGHT / len(column)
            boxes[name] = _Box(left, left + width, center_y)
        left += width + COLUMN_GAP * (1 + row_count // 25)
    width, height = max(box.right for box in boxes.values()) + 0.05, row_count * ROW_HEIGHT
    axes = Figure(figsize=(width, height)).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    _draw_edges(axes, component, parents, boxes)
    fills = [FILL_COLORS[_get_role(component, event_causes, name)] for name in boxes]
    _draw_nodes(axes, boxes, labels, fills)
    return axes


def _draw_edges(
    axes: Axes, component: Home, parents: dict[str, list[str]], boxes: dict[str, _Box]
) -> None:
    paths, line_widths = [], []
    for child in parents:
        detects = component.sensors[child].detects if child in component.sensors else {}
        end = boxes[child].left - ARROWHEAD_SIZE, boxes[child].center_y
        for parent in parents[child]:
            paths.append(_build_edge_path((boxes[parent].right, boxes[parent].center_y), end))
            line_widths.append(0.4 + 1.8 * detects.get(parent, 0.4))
    edges = PathCollection(
        paths, facecolors="none", edgecolors=MUTED_COLOR, linewidths=line_widths, alpha=0.8
    )
    axes.add_collection(edges, autolim=False)
    length, half_width = ARROWHEAD_SIZE * 1.3, ARROWHEAD_SIZE / 1.6
    arrowheads = [
        [(x, y), (x - length, y - half_width), (x - length, y + half_width)]
        for x, _, y in (boxes[child] for child in parents if parents[child])
    ]
    axes.add_collection(PolyCollection(arrowheads, facecolors=MUTED_COLOR), autolim=False)


def _draw_nodes(
    axes: Axes, boxes: dict[str, _Box], labels: dict[str, str], fills: list[str]
) -> None:
    corners = []
    for left, right, center_y in boxes.values():
        top, bottom = center_y - BOX_HEIGHT / 2, center_y + BOX_HEIGHT / 2
        corners.append([(left, top), (right, top), (right, bottom), (left, bottom)])
    axes.add_collection(
        PolyCollection(corners, facecolors=fills, edgecolors=MUTED_COLOR, linewidths=0.6)
    )
    for name, (left, right, center_y) in boxes.items():
        axes.text((left + right) / 2, center_y, labels[name], ha="center", va="center_baseline")


def _estimate_text_width(label: str) -> float:
    return sum(
        1.2 if character.isupper() else 1.7 if east_asian_width(character) == "W" else 1
        for character in label
    )


def _build_edge_path(start: Point, end: Point) -> Path:
    """An edge that skips a column is bent, so that it does not appear to touch that column."""
    control_offset = max(abs(end[0] - start[0]) / 2, COLUMN_GAP / 2)
    bend = (
        ROW_HEIGHT * 0.65
        if abs(end[0] - start[0]) > 2 * COLUMN_GAP and abs(end[1] - start[1]) < ROW_HEIGHT
        else 0
    )
    points = [
        start,
        (start[0] + control_offset, start[1] + bend),
        (end[0] - control_offset, end[1] + bend),
        end,
    ]
    return Path(points, [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4])


def _get_role(component: Home, event_causes: set[str], name: str) -> str:
    if name in component.causes:
        return "event" if name in event_causes else "cause"
    return "sensor" if name in component.sensors else "context"
