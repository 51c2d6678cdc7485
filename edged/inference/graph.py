"""A product of factors over discrete variables, and exact queries on it.

A noisy-OR is on if any present cause, or its leak, independently turns it on. Its table doubles
with each cause, so a wide one becomes a chain: each link combines the previous link's hidden output
with a few more causes. Tables are built from positive terms, because 1 minus a product suffers
catastrophic cancellation.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from math import exp, log
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.inference.elimination_plan import (
    LOG_IMPOSSIBLE_THRESHOLD,
    LOG_ZERO,
    EliminationPlan,
    Logs,
    Sizes,
    get_plan,
)
from edged.inference.junction_tree import Scope, Variable

CAUSES_PER_LINK = 4
MAX_BATCH_CELL_COUNT = 1 << 21

# A factor's owner: the model, unattributed evidence, or evidence item i as FIRST_ITEM_OWNER + i.
MODEL_OWNER, EVIDENCE_OWNER, FIRST_ITEM_OWNER = range(3)

FactorKey = tuple[Scope, int]  # the scope and the owner


def compute_logs(weights: Iterable[float]) -> list[float]:
    return [log(weight) if weight > 0 else LOG_ZERO for weight in weights]


def compute_logsumexp(logs: Sequence[float]) -> float:
    maximum = max(logs)
    return maximum + log(sum([exp(value - maximum) for value in logs]))


def normalize_logs(logs: Sequence[float]) -> list[float] | None:
    """Return probabilities, or None when every state is impossible."""
    maximum = max(logs)
    if maximum < LOG_IMPOSSIBLE_THRESHOLD:
        return None
    weights = [exp(value - maximum) for value in logs]
    total = sum(weights)
    return [weight / total for weight in weights]


class Attribution(NamedTuple):
    """Log weights of a target's states under subsets of the evidence."""

    everything: list[float]
    prior: list[float]
    without: list[list[float]]
    alone: list[list[float]]
    others: list[list[float]]


class FactorGraph:
    """Variables are binary, with true as state 1, unless `sizes` says otherwise.

    Tables are flat, with the last variable of the scope changing fastest. Factors with the same
    owner and scope are multiplied on insertion, so 30 similar sensors need the same plan as one.
    """

    __slots__ = ("_factors", "_sizes", "state_count")

    def __init__(self, sizes: Sizes = ()) -> None:
        self._sizes = sizes
        self._factors: dict[FactorKey, Sequence[float]] = {}
        self.state_count = 0  # total cluster states of the last query, a measure of its cost

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return tuple([scope for scope, _ in self._factors])

    def add_factor(self, scope: Scope, logs: Sequence[float], owner: int = MODEL_OWNER) -> None:
        existing = self._factors.get(key := (scope, owner))
        self._factors[key] = logs if existing is None else list(map(add, existing, logs))

    def add_noisy_or(
        self,
        causes: Scope,
        probabilities: Sequence[float],
        leak: float,
        owner: int = MODEL_OWNER,
        output: Variable | None = None,
        count: int = 1,
    ) -> None:
        """Add a noisy-OR that defines `output`, or else `count` of them that are observed on."""
        if count > 1 and len(causes) > CAUSES_PER_LINK:
            for _ in range(count):
                self.add_noisy_or(causes, probabilities, leak, owner)
            return
        while len(causes) > CAUSES_PER_LINK:
            partial_output = len(self._factors)
            self.add_noisy_or(
                causes[:CAUSES_PER_LINK],
                probabilities[:CAUSES_PER_LINK],
                leak,
                output=partial_output,
            )
            causes = (partial_output, *causes[CAUSES_PER_LINK:])
            probabilities, leak = [1.0, *probabilities[CAUSES_PER_LINK:]], 0.0
        if output is None:
            logs = _compute_logs_on(leak, *probabilities)
            self.add_factor(
                causes, logs if count == 1 else [count * value for value in logs], owner
            )
        else:
            self.add_factor(
                (output, *causes),
                _compute_logs_off(leak, *probabilities) + _compute_logs_on(leak, *probabilities),
                owner,
            )

    def compute_marginals(self, query_scopes: tuple[Scope, ...]) -> list[list[float]]:
        """Return, per scope, the log joint probability of each of its states and the evidence."""
        plan = self._get_plan(query_scopes)
        cells: Any = np.bincount(plan.cell_of_entry, self._gather_entries(plan))
        first, others = plan.run(cells[:, None])
        return [first.ravel().tolist(), *others]

    def compute_attribution(self, query_scopes: tuple[Scope, ...], item_count: int) -> Attribution:
        """Solve the first scope without and with only each item; the rest on all evidence."""
        plan, owner_mask = self._get_plan(query_scopes), _build_owner_mask(item_count)
        owner_count = len(owner_mask)
        indices = _index_cells_by_owner(plan, tuple(self._factors), owner_count)
        entries = self._gather_entries(plan)
        cells_by_owner = np.bincount(indices, entries, plan.cell_count * owner_count).reshape(
            -1, owner_count
        )
        batch_size = max(1, MAX_BATCH_CELL_COUNT // plan.state_count)
        first, others = plan.run(cells_by_owner.dot(owner_mask[:, :batch_size]))
        rows: list[list[float]] = first.T.tolist()
        for start in range(batch_size, owner_mask.shape[1], batch_size):
            cells = cells_by_owner.dot(owner_mask[:, start : start + batch_size])
            rows += plan.run(cells, is_first_only=True)[0].T.tolist()
        return Attribution(
            rows[0], rows[1], rows[2 : 2 + item_count], rows[2 + item_count :], others
        )

    def _get_plan(self, query_scopes: tuple[Scope, ...]) -> EliminationPlan:
        plan = _get_factors_plan(tuple(self._factors), self._sizes, query_scopes)
        self.state_count = plan.state_count
        return plan

    def _gather_entries(self, plan: EliminationPlan) -> Logs:
        values: Logs = np.fromiter(chain.from_iterable(self._factors.values()), float)
        return values[plan.value_of_entry]


@lru_cache(maxsize=512)
def _get_factors_plan(
    factors: tuple[FactorKey, ...], sizes: Sizes, query_scopes: tuple[Scope, ...]
) -> EliminationPlan:
    return get_plan(tuple([scope for scope, _ in factors]), sizes, query_scopes)


@lru_cache(maxsize=64)
def _index_cells_by_owner(
    plan: EliminationPlan, factors: tuple[FactorKey, ...], owner_count: int
) -> NDArray[np.intp]:
    """Return, for each entry of `plan`, its flat index in a table of [cell, owner]."""
    owners = np.array([owner for _, owner in factors], np.intp)
    return plan.cell_of_entry * owner_count + owners[plan.factor_of_entry]


@lru_cache(maxsize=256)
def _compute_logs_on(leak: float, *probabilities: float) -> tuple[float, ...]:
    on = [leak]
    for probability in reversed(probabilities):
        on += [p + probability * (1 - p) for p in on]
    return tuple(compute_logs(on))


@lru_cache(maxsize=64)
def _compute_logs_off(leak: float, *probabilities: float) -> tuple[float, ...]:
    off = [1 - leak]
    for probability in reversed(probabilities):
        off += [p * (1 - probability) for p in off]
    return tuple(compute_logs(off))


@lru_cache(maxsize=16)
def _build_owner_mask(item_count: int) -> Logs:
    """Return the included owners as [owner, variant], in the order of Attribution's fields."""
    owner_mask = np.zeros((FIRST_ITEM_OWNER + item_count, 2 + 2 * item_count))
    owner_mask[MODEL_OWNER] = owner_mask[:, 0] = owner_mask[EVIDENCE_OWNER, 2 : 2 + item_count] = 1
    owner_mask[FIRST_ITEM_OWNER:, 2:] = np.hstack([1 - np.eye(item_count), np.eye(item_count)])
    return owner_mask
