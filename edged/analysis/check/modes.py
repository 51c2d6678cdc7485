"""The modes of an alert, which are the combinations of context values that it distinguishes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import TypeVar

from edged.analysis.check.alert_evaluator import AlertEvaluator
from edged.analysis.check.contexts import Context, describe_context
from edged.config.panel_modes import ARMED_AWAY, ARMED_HOME, ARMED_NIGHT, DISARMED
from edged.config.schema import Home
from edged.config.values import OFF, ON
from edged.model.component import matches_conditions

Result = TypeVar("Result", bound=Hashable)
Conditions = Mapping[str, tuple[str, ...]]
# A context's possible values. None is a value that no condition mentions.
Values = tuple[str | None, ...]

MAX_MODE_COUNT = 64
_USUAL_PANEL_MODES = (DISARMED, ARMED_HOME, ARMED_NIGHT, ARMED_AWAY)


class ModeSet:
    """If there are too many combinations, `contexts` has only those of the evaluator."""

    def __init__(self, evaluator: AlertEvaluator) -> None:
        self._home = evaluator.home
        self._conditions = list(_iterate_conditions(evaluator))
        names = {name for conditions in self._conditions for name in conditions}
        self._values = {
            name: self._list_values(name) for name in self._home.context if name in names
        }
        self.is_complete = prod(map(len, self._values.values())) <= MAX_MODE_COUNT
        self.contexts = evaluator.context_set.contexts
        if self.is_complete:
            self.contexts = [
                {name: value for name, value in zip(self._values, row, strict=True) if value}
                for row in product(*self._values.values())
            ]

    def get_key(self, context: Context) -> tuple[bool, ...]:
        """Return a key that is equal for contexts in which the alert behaves identically."""
        return tuple(matches_conditions(conditions, context) for conditions in self._conditions)

    def _list_values(self, name: str) -> Values:
        spec = self._home.context[name]
        if spec.between:
            return OFF, ON
        values: dict[object, str | None] = {}
        mentioned = [conditions[name] for conditions in self._conditions if name in conditions]
        usual = _USUAL_PANEL_MODES if spec.kind else (None,)
        for value in (*usual, *(value for entry in mentioned for value in entry)):
            values.setdefault(tuple(value in entry for entry in mentioned), value)
        return tuple(dict.fromkeys((*usual, *values.values())))

    def describe_groups(self, results: Sequence[Result]) -> dict[Result, str]:
        """Name the modes that share each result. `results` has an entry for each of `contexts`."""
        labels: dict[Result, list[str]] = {}
        if not self.is_complete:
            for context, result in zip(self.contexts, results, strict=True):
                labels.setdefault(result, []).append(
                    describe_context(context) or "in no named mode"
                )
            return {result: "; or ".join(texts) for result, texts in labels.items()}
        # Merge the modes that have the same result and differ in one context, for each in turn.
        blocks: list[tuple[Result, tuple[Values, ...]]] = [
            (result, tuple((context.get(name),) for name in self._values))
            for context, result in zip(self.contexts, results, strict=True)
        ]
        for index in reversed(range(len(self._values))):
            merged: dict[tuple[Result, tuple[Values, ...], tuple[Values, ...]], Values] = {}
            for result, block in blocks:
                key = result, block[:index], block[index + 1 :]
                merged[key] = merged.get(key, ()) + block[index]
            blocks = [(result, (*a, values, *b)) for (result, a, b), values in merged.items()]
        for result, block in blocks:
            phrases = [
                _describe_values(self._home, name, values, self._values[name])
                for name, values in zip(self._values, block, strict=True)
                if len(values) < len(self._values[name])
            ]
            labels.setdefault(result, []).append(", ".join(phrases) or "always")
        return {result: "; or ".join(texts) for result, texts in labels.items()}


def _iterate_conditions(evaluator: AlertEvaluator) -> Iterator[Conditions]:
    for cause in evaluator.model.causes.values():
        yield from (entry.conditions for entry in cause.spec.when)
    yield from (backstop.rule.conditions for backstop in evaluator.alert.backstops)
    group = evaluator.home.interconnected
    if group and not evaluator.model.sensors.keys().isdisjoint(group.sensors):
        yield group.conditions


def _describe_values(home: Home, name: str, values: Values, all_values: Values) -> str:
    spec = home.context[name]
    others = [value for value in all_values if value not in values]
    if spec.between:
        start, end = (f"{int(time // 3600):02}:{int(time // 60 % 60):02}" for time in spec.between)
        return f"{start} to {end}" if ON in values else f"{end} to {start}"
    if spec.kind:
        is_negated = len(others) == 1 < len(values)
        text = " or ".join(
            str(mode).replace("_", " ") for mode in (others if is_negated else values)
        )
        return f"not {text}" if is_negated else text
    if None in values:
        return f"{name} is not {' or '.join(map(str, others))}"
    return f"{name} is {' or '.join(map(str, values))}"
