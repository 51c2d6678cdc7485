"""Enumerates the contexts that differ in the prior of at least one cause."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from edged.config.schema import When
from edged.model.component import CauseModel

# A context name that is absent is unknown, or has a value that no `when` entry mentions.
Context = dict[str, str]

MAX_COMBINATION_COUNT = 256


class ContextSet(NamedTuple):
    contexts: list[Context]  # those with the fewest conditions first
    is_complete: bool


def describe_context(context: Context) -> str:
    return " ".join(f"{name}={value}" for name, value in context.items())


def enumerate_contexts(causes: Iterable[CauseModel], max_count: int) -> ContextSet:
    conditional_causes = [cause for cause in causes if cause.spec.when]
    entries = [entry for cause in conditional_causes for entry in cause.spec.when]
    choices = _select_distinct_values(entries)
    is_exhaustive = prod(len(values) + 1 for values in choices.values()) <= MAX_COMBINATION_COUNT
    candidates = _combine_values(choices) if is_exhaustive else _iterate_single_entries(entries)
    by_prior_rows: dict[tuple[int, ...], Context] = {}
    for context in candidates:
        prior_rows = tuple(cause.select_prior_row(context) for cause in conditional_causes)
        by_prior_rows.setdefault(prior_rows, context)
        if len(by_prior_rows) > max_count:
            return ContextSet(list(by_prior_rows.values())[:max_count], False)
    return ContextSet(list(by_prior_rows.values()), is_exhaustive)


def _select_distinct_values(entries: Sequence[When]) -> dict[str, list[str]]:
    """For each context name, return one value from each group that the same `entries` mention."""
    mentions: dict[str, dict[str, list[int]]] = {}
    for index, entry in enumerate(entries):
        for name, values in entry.conditions.items():
            for value in values:
                mentions.setdefault(name, {}).setdefault(value, []).append(index)
    choices = {}
    for name, indices_by_value in mentions.items():
        representatives: dict[tuple[int, ...], str] = {}
        for value, indices in indices_by_value.items():
            representatives.setdefault(tuple(indices), value)
        choices[name] = list(representatives.values())
    return choices


def _combine_values(choices: dict[str, list[str]]) -> list[Context]:
    contexts = (
        {name: value for name, value in zip(choices, row, strict=True) if value is not None}
        for row in product(*([*values, None] for values in choices.values()))
    )
    return sorted(contexts, key=len)


def _iterate_single_entries(entries: Sequence[When]) -> Iterator[Context]:
    """Yield the empty context, then one that matches each entry, the most frequent first."""
    yield {}
    counts = Counter(
        tuple((name, values[0]) for name, values in entry.conditions.items() if values)
        for entry in entries
    )
    for conditions, _ in counts.most_common():
        yield dict(conditions)
