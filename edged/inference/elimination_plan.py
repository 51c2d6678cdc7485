"""Sum-product on a junction tree, planned once for each graph structure.

All values are logarithms and only positive terms are summed, so a prior of 1e-12 under hundreds
of alarms keeps its relative precision. Each table has a last axis for variants of the evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import accumulate
from math import prod
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from edged.inference.junction_tree import MAX_SMALL_TABLE_SIZE, JunctionTree, Scope, Variable

MAX_UNGROUPED_FACTOR_COUNT = 24

Logs = NDArray[np.float64]
Shape = tuple[int, ...]
Sizes = tuple[tuple[Variable, int], ...]

# Finite, so that masking it gives 0 and not NaN. Sums of it stay below the threshold.
LOG_ZERO = -1e30
LOG_IMPOSSIBLE_THRESHOLD = -1e29


class Separator(NamedTuple):
    parent: int
    child_only_axes: Shape
    parent_only_axes: Shape
    shape_in_child: Shape
    shape_in_parent: Shape


class Marginal(NamedTuple):
    step: int
    summed_axes: Shape
    axis_order: Shape | None


@dataclass(slots=True)
class EliminationStep:
    variables: Shape
    shape: Shape
    factors: list[tuple[slice, Shape]] = field(default_factory=list)
    separator: Separator | None = None
    is_in_downward_pass: bool = False


class EliminationPlan:
    """Variables are numbered from 0. Every variable must be in the scope of some factor."""

    def __init__(
        self, scopes: Sequence[Shape], sizes: Shape, query_scopes: Sequence[Shape]
    ) -> None:
        self._sizes = sizes
        tree = JunctionTree([*scopes, *query_scopes], dict(enumerate(sizes)), query_scopes[0])
        cluster_index = {cluster: index for index, cluster in enumerate(tree.clusters)}
        cluster_variables = [tuple(sorted(cast("set[int]", c.variables))) for c in tree.clusters]
        self._steps = [
            EliminationStep(variables, tuple([sizes[v] for v in variables]))
            for variables in cluster_variables
        ]
        for cluster, step in zip(tree.clusters, self._steps, strict=True):
            if cluster.parent:
                step.separator = self._build_separator(step, cluster_index[cluster.parent])
        self.state_count = sum(prod(step.shape) for step in self._steps)
        self._marginals = [
            self._build_marginal(scope, cluster_index[tree.find_cluster(scope)])
            for scope in query_scopes
        ]

        # A small cluster has one block of cells, over which each of its factors is broadcast. In
        # a large one, factors with the same scope share a block. One bincount fills all blocks.
        blocks: dict[Shape, NDArray[np.intp]] = {}
        self.cell_count = 0
        cells, values = {}, {}
        for scope in dict.fromkeys(scopes):
            step = self._steps[cluster_index[tree.find_cluster(scope)]]
            is_small = prod(step.shape) <= MAX_SMALL_TABLE_SIZE
            block_scope = step.variables if is_small else tuple(sorted(scope))
            factor_indices = _compute_factor_indices(
                tuple([sizes[v] for v in block_scope]), tuple(map(block_scope.index, scope))
            )
            if block_scope not in blocks:
                span = slice(self.cell_count, self.cell_count + len(factor_indices))
                blocks[block_scope], self.cell_count = np.arange(span.start, span.stop), span.stop
                step.factors.append((span, self._get_broadcast_shape(step, block_scope)))
            cells[scope], values[scope] = blocks[block_scope], factor_indices
        # Entry i adds the factor value at value_of_entry[i] to the cell at cell_of_entry[i].
        self.cell_of_entry = np.concatenate([cells[scope] for scope in scopes])
        self.factor_of_entry = np.arange(len(scopes)).repeat([len(cells[s]) for s in scopes])
        value_counts = {scope: prod([sizes[v] for v in scope]) for scope in cells}
        offsets = np.array([0, *accumulate([value_counts[scope] for scope in scopes])])
        indices = np.concatenate([values[scope] for scope in scopes])
        self.value_of_entry: NDArray[np.intp] = indices + offsets[self.factor_of_entry]

    def run(self, cells: Logs, *, is_first_only: bool = False) -> tuple[Logs, list[list[float]]]:
        """Return the log weights of the first query scope, as [state, variant], and those of the
        other query scopes in the first variant. `cells` is [cell, variant]."""
        tables: dict[int, Logs] = {}
        messages: dict[int, Logs] = {}
        for index, step in enumerate(self._steps):
            table = tables.get(index)
            if len(step.factors) > MAX_UNGROUPED_FACTOR_COUNT:
                total = _sum_in_groups([cells[span].reshape(shape) for span, shape in step.factors])
                table = total if table is None else table + total
            else:
                for span, shape in step.factors:
                    factor = cells[span].reshape(shape)
                    table = factor if table is None else table + factor
            assert table is not None
            tables[index] = table
            if separator := step.separator:
                if table.shape[:-1] != step.shape:  # a variable is in no local factor
                    table = np.broadcast_to(table, (*step.shape, table.shape[-1]))
                messages[index] = _compute_logsumexp(table, separator.child_only_axes)
                message = messages[index].reshape(separator.shape_in_parent)
                parent = separator.parent
                tables[parent] = tables[parent] + message if parent in tables else message
        first_marginal = self._marginalize(tables, self._marginals[0]).reshape(-1, cells.shape[1])
        if is_first_only or len(self._marginals) == 1:
            return first_marginal, []
        beliefs = self._run_downward_pass(tables, messages)
        others = [self._marginalize(beliefs, marginal) for marginal in self._marginals[1:]]
        return first_marginal, [table.ravel().tolist() for table in others]

    def _run_downward_pass(
        self, tables: Mapping[int, Logs], messages: Mapping[int, Logs]
    ) -> dict[int, Logs]:
        root = len(self._steps) - 1
        beliefs = {root: tables[root][..., :1]}
        for index in range(root - 1, -1, -1):
            step = self._steps[index]
            if step.is_in_downward_pass and (separator := step.separator):
                total = _compute_logsumexp(beliefs[separator.parent], separator.parent_only_axes)
                message = (total - messages[index][..., :1]).reshape(separator.shape_in_child)
                beliefs[index] = tables[index][..., :1] + message
        return beliefs

    @staticmethod
    def _marginalize(tables: Mapping[int, Logs], marginal: Marginal) -> Logs:
        table = tables[marginal.step]
        if marginal.summed_axes:
            table = _compute_logsumexp(table, marginal.summed_axes)
        return table.transpose(marginal.axis_order) if marginal.axis_order else table

    def _get_broadcast_shape(self, step: EliminationStep, scope: Sequence[int]) -> Shape:
        return (*[self._sizes[v] if v in scope else 1 for v in step.variables], -1)

    def _build_separator(self, child: EliminationStep, parent_index: int) -> Separator:
        parent = self._steps[parent_index]
        shared = [v for v in child.variables if v in parent.variables]
        return Separator(
            parent_index,
            _find_axes_outside(child, shared),
            _find_axes_outside(parent, shared),
            self._get_broadcast_shape(child, shared),
            self._get_broadcast_shape(parent, shared),
        )

    def _build_marginal(self, scope: Shape, index: int) -> Marginal:
        step = self._steps[index]
        while step.separator and not step.is_in_downward_pass:
            step.is_in_downward_pass = True
            step = self._steps[step.separator.parent]
        axis_order = (*map(sorted(scope).index, scope), len(scope)) if len(scope) > 1 else None
        return Marginal(index, _find_axes_outside(self._steps[index], scope), axis_order)


def _find_axes_outside(step: EliminationStep, scope: Sequence[int]) -> Shape:
    return tuple([axis for axis, variable in enumerate(step.variables) if variable not in scope])


def _sum_in_groups(factors: list[Logs]) -> Logs:
    """Sum factors in the order of their axes, so that only a few sums have the full size."""
    groups: dict[int, Logs] = {}
    for factor in sorted(factors, key=lambda factor: factor.shape):
        first_axis = next((axis for axis, size in enumerate(factor.shape) if size > 1), 0)
        groups[first_axis] = groups[first_axis] + factor if first_axis in groups else factor
    total: Logs = reduce(np.add, groups.values())
    return total


def _compute_logsumexp(table: Logs, axes: Shape) -> Logs:
    if table.size <= 4 * MAX_SMALL_TABLE_SIZE:  # one call, but a logarithm for each term
        total: Logs = np.logaddexp.reduce(table, axes)
        return total
    maximum = table.max(axes, keepdims=True)
    return cast("Logs", np.log(np.exp(table - maximum).sum(axes)) + maximum.squeeze(axes))


@lru_cache(maxsize=256)
def _compute_factor_indices(shape: Shape, axes: Shape) -> NDArray[np.intp]:
    """Return, for each cell of a table of `shape`, its flat index in a factor over `axes`."""
    indices = np.zeros(shape, np.intp)
    grid = np.indices(shape, sparse=True)
    for axis in axes:
        indices = indices * shape[axis] + grid[axis]
    return indices.ravel()


_get_indexed_plan = lru_cache(maxsize=256)(EliminationPlan)


def get_plan(
    scopes: tuple[Scope, ...], sizes: Sizes, query_scopes: tuple[Scope, ...]
) -> EliminationPlan:
    """Return a cached plan, shared by all graphs that differ only in their variable names."""
    variable_indices: dict[Variable, int] = {}

    def index_scopes(group: tuple[Scope, ...]) -> tuple[Shape, ...]:
        indexed = {
            scope: tuple([variable_indices.setdefault(v, len(variable_indices)) for v in scope])
            for scope in dict.fromkeys(group)
        }
        return tuple(map(indexed.__getitem__, group))

    indexed_scopes, size_by_variable = index_scopes(scopes), dict(sizes)
    return _get_indexed_plan(
        indexed_scopes,
        tuple([size_by_variable.get(variable, 2) for variable in variable_indices]),
        index_scopes(query_scopes),
    )
