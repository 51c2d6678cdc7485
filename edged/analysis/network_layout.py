"""Arranges one connected component in columns: context, causes by depth, then sensors."""

from graphlib import TopologicalSorter
from statistics import fmean

from edged.analysis.compare.structure import find_parents
from edged.config.schema import PREVIOUS, Home


def find_drawn_parents(component: Home) -> dict[str, list[str]]:
    """Return each node's parents, with a previous time step merged into the present one."""
    return {
        name: [
            parent
            for parent in dict.fromkeys(entry.removeprefix(PREVIOUS) for entry in given)
            if parent != name
        ]
        for name, given in find_parents(component).items()
    }


def assign_columns(component: Home, parents: dict[str, list[str]]) -> list[list[str]]:
    """Order each column by the mean position of its neighbors, which removes most crossings."""
    within_step = {
        name: [parent for parent in cause.given if parent in component.causes]
        for name, cause in component.causes.items()
    }
    depths: dict[str, int] = {}
    for name in TopologicalSorter(within_step).static_order():
        depths[name] = 1 + max([depths[parent] for parent in within_step[name]], default=0)
    sensor_depth = max(depths.values()) + 1
    neighbors: dict[str, list[str]] = {}
    for child in parents:
        neighbors.setdefault(child, []).extend(parents[child])
        for parent in parents[child]:
            neighbors.setdefault(parent, []).append(child)
    columns: list[list[str]] = [[] for _ in range(sensor_depth + 1)]
    for name in neighbors:
        columns[depths.get(name, sensor_depth if name in component.sensors else 0)].append(name)
    columns = [column for column in columns if column]
    positions = {
        name: (index + 0.5) / len(column) for column in columns for index, name in enumerate(column)
    }
    for column in [*reversed(columns), *columns] * 2:
        column.sort(key=lambda name: fmean(positions[other] for other in neighbors[name] or [name]))
        positions |= {name: (index + 0.5) / len(column) for index, name in enumerate(column)}
    return columns
