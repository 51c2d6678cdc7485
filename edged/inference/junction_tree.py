"""Junction tree construction.

Variables are eliminated greedily, by minimum fill-in. Each yields a cluster of itself and its
neighbours, and the cost of inference is the sum of the clusters' state counts. Small clusters are
then merged, because one numpy call costs more than a few dozen additions.
"""

import heapq
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

Variable = Hashable
Scope = tuple[Variable, ...]

MAX_SMALL_TABLE_SIZE = 64
# Counting fill-in edges is quadratic in the neighbours, and a hub is eliminated last anyway.
HUB_NEIGHBOUR_COUNT = 24


class StateLimitExceededError(Exception):
    """The tree exceeds `max_state_count`. `variables` are those of its largest cluster."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = list(variables)


@dataclass(eq=False, slots=True)
class Cluster:
    variables: set[Variable]
    parent: "Cluster | None" = None
    is_merged: bool = False

    def find_representative(self) -> "Cluster":
        cluster = self
        while cluster.is_merged and cluster.parent:
            cluster = cluster.parent
        return cluster


class JunctionTree:
    """Clusters with children before parents. The last one, the root, holds `root_scope`."""

    def __init__(
        self,
        scopes: Iterable[Scope],
        sizes: Mapping[Variable, int],
        root_scope: Scope = (),
        max_state_count: float = inf,
    ) -> None:
        self._nonbinary_sizes = {variable: size for variable, size in sizes.items() if size != 2}
        self._root = Cluster(set(root_scope))
        self._eliminated = self._eliminate_variables([root_scope, *scopes], max_state_count)
        self._rank = {variable: rank for rank, variable in enumerate(self._eliminated)}
        for variable, cluster in self._eliminated.items():
            cluster.parent = self._find_first_eliminated(cluster.variables - {variable})
        self.clusters = self._merge_small_clusters()

    def find_cluster(self, scope: Scope) -> Cluster:
        """Return a cluster that contains `scope`, which must be one of the constructor's."""
        return self._find_first_eliminated(scope).find_representative()

    def _find_first_eliminated(self, variables: Iterable[Variable]) -> Cluster:
        if not (eliminated := self._rank.keys() & variables):
            return self._root
        return self._eliminated[min(eliminated, key=self._rank.__getitem__)]

    def _count_states(self, variables: set[Variable]) -> int:
        state_count = 1 << len(variables)
        for variable in self._nonbinary_sizes.keys() & variables if self._nonbinary_sizes else ():
            state_count = state_count // 2 * self._nonbinary_sizes[variable]
        return state_count

    def _eliminate_variables(
        self, scopes: Sequence[Scope], max_state_count: float
    ) -> dict[Variable, Cluster]:
        adjacency: dict[Variable, set[Variable]] = {}
        for scope in dict.fromkeys(scopes):
            for variable in scope:
                adjacency.setdefault(variable, set()).update(scope)
        order = {variable: index for index, variable in enumerate(adjacency)}

        def compute_cost(variable: Variable) -> tuple[int, int, int, Variable]:
            neighbourhood = adjacency[variable]
            if len(neighbourhood) > HUB_NEIGHBOUR_COUNT:
                return len(neighbourhood) ** 2, 0, order[variable], variable
            fill_in_count = sum([len(neighbourhood - adjacency[other]) for other in neighbourhood])
            return fill_in_count, self._count_states(neighbourhood), order[variable], variable

        costs = {v: compute_cost(v) for v in adjacency if v not in self._root.variables}
        queue = sorted(costs.values())
        clusters: dict[Variable, Cluster] = {}
        total_state_count = self._count_states(self._root.variables)
        widest = self._root.variables
        while queue and total_state_count <= max_state_count:
            entry = heapq.heappop(queue)
            variable = entry[-1]
            if costs.get(variable) is not entry:
                continue
            del costs[variable]
            neighbourhood = adjacency.pop(variable)
            clusters[variable] = Cluster(neighbourhood)
            total_state_count += self._count_states(neighbourhood)
            widest = max(widest, neighbourhood, key=len)
            others = neighbourhood - {variable}
            for other in others:
                adjacency[other] |= others
                adjacency[other].discard(variable)
            for other in others:
                if other in costs:
                    costs[other] = compute_cost(other)
                    heapq.heappush(queue, costs[other])
        if total_state_count > max_state_count:
            raise StateLimitExceededError(widest)
        return clusters

    def _merge_small_clusters(self) -> list[Cluster]:
        for cluster in self._eliminated.values():
            assert cluster.parent
            union = cluster.variables | cluster.parent.variables
            if union == cluster.variables or self._count_states(union) <= MAX_SMALL_TABLE_SIZE:
                cluster.parent.variables = union
                cluster.is_merged = True
        unmerged = [cluster for cluster in self._eliminated.values() if not cluster.is_merged]
        for cluster in unmerged:
            cluster.parent = cluster.parent and cluster.parent.find_representative()
        return [*unmerged, self._root]
