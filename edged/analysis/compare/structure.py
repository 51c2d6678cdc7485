"""A home's network as a directed graph: its free parameters and its Markov equivalence class."""

from collections.abc import Collection
from itertools import combinations
from math import prod
from typing import Literal

from edged.config.network import get_detected_causes, get_state_names
from edged.config.schema import PREVIOUS, Cause, Home, Sensor

Parents = dict[str, tuple[str, ...]]
StructureRelation = Literal["same", "equivalent", "different"]


def find_parents(home: Home) -> Parents:
    """Return the parents of each cause and modelled sensor. A context is a parent of its causes."""
    parents: Parents = {}
    for name, cause in home.causes.items():
        contexts = dict.fromkeys(context for when in cause.when for context in when.conditions)
        parents[name] = (*contexts, *cause.given, *([PREVIOUS + name] if cause.memory else []))
    for name, sensor in home.sensors.items():
        if causes := (*get_detected_causes(sensor), *sensor.given):
            parents[name] = causes
    return parents


def compare_structures(first: Home, second: Home) -> StructureRelation:
    """Networks are Markov equivalent if they have the same skeleton and the same v-structures."""
    left, right = find_parents(first), find_parents(second)
    if left.keys() != right.keys() or _build_skeleton(left) != _build_skeleton(right):
        return "different"
    if all(set(left[name]) == set(right[name]) for name in left):
        return "same"
    return "equivalent" if _find_v_structures(left) == _find_v_structures(right) else "different"


def _build_skeleton(parents: Parents) -> set[frozenset[str]]:
    return {frozenset((parent, child)) for child in parents for parent in parents[child]}


def _find_v_structures(parents: Parents) -> set[tuple[frozenset[str], str]]:
    skeleton = _build_skeleton(parents)
    return {
        (pair, child)
        for child in parents
        for pair in map(frozenset, combinations(parents[child], 2))
        if pair not in skeleton
    }


def count_free_parameters(home: Home, causes: Collection[str], sensors: Collection[str]) -> int:
    """Count the parameters of `causes` and `sensors` that a likelihood depends on."""
    specs: list[Cause | Sensor] = [
        *(home.causes[name] for name in causes),
        *(home.sensors[name] for name in sensors),
    ]
    return sum(_count_parameters(home, spec) for spec in specs)


def _count_parameters(home: Home, spec: Cause | Sensor) -> int:
    count_per_row = len(get_state_names(spec)) - 1
    parents = (home.causes[parent.removeprefix(PREVIOUS)] for parent in spec.given)
    row_count = prod(len(get_state_names(parent)) for parent in parents)
    if isinstance(spec, Cause):
        row_count += len(spec.when) + (spec.initial is not None)
        return count_per_row * row_count + bool(spec.memory)
    return count_per_row * row_count if spec.table else len(spec.detects) + bool(spec.false_alarm)
