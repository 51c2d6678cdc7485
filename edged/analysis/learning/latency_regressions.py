"""Finds the scenarios of `edged check` that alert later after learning, or no longer alert."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from edged.analysis.check.alert_evaluator import Signal, build_evaluators
from edged.analysis.check.contexts import Context, enumerate_contexts
from edged.analysis.check.minimal_sets import find_minimal_sets
from edged.analysis.check.time_to_alert import TimeToAlertSolver
from edged.config.schema import Home
from edged.config.values import format_duration

MAX_NEW_CONTEXT_COUNT = 16


@dataclass(frozen=True)
class LatencyRegression:
    """Without a `description`, `readings` begin together and persist, and the others stay idle."""

    alert: str
    readings: dict[str, str]
    context: Context
    before: float  # seconds until the alert opens in the original home
    after: float | None  # the same in the learned home; None for never
    description: str = ""
    time: float | None = None  # the start of the episode, if this is one that is labelled real

    def describe(self) -> str:
        signals = " + ".join(
            name if state == "alarm" else f"{name}={state}" for name, state in self.readings.items()
        )
        context = "".join(f", {name}={value}" for name, value in self.context.items())
        delays = f"{_format_delay(self.before)} -> {_format_delay(self.after)}"
        return f"{self.alert}: {self.description or signals}{context}: {delays}"

    def to_json(self) -> dict[str, Any]:
        return {
            "alert": self.alert,
            "readings": self.readings,
            "context": self.context,
            "before": self.before,
            "after": self.after,
            "text": self.describe(),
        }


def _format_delay(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    return f"after {format_duration(seconds)}" if seconds else "at once"


def find_latency_regressions(
    original: Home, learned: Home, alerts: Collection[str]
) -> Iterator[LatencyRegression]:
    if not alerts:
        return
    for old, new in zip(build_evaluators(original), build_evaluators(learned), strict=True):
        if old.home == new.home or old.alert.name not in alerts:
            continue
        old_solver, new_solver = TimeToAlertSolver(old), TimeToAlertSolver(new)
        learned_contexts = enumerate_contexts(new.model.causes.values(), MAX_NEW_CONTEXT_COUNT)
        added_contexts: list[Context] = [{}] + [
            context
            for context in learned_contexts.contexts
            if context and context.keys().isdisjoint(original.context)
        ]
        for context, signals in _iterate_scenarios(old_solver):
            if (old_delay := old_solver.solve(context, dict(signals)).delay) == inf:
                continue
            pattern = {
                new.model.sensors[sensor.name]: state
                for sensor, state in signals
                if sensor.name in new.model.sensors
            }
            contexts = [context | added for added in added_contexts]
            delays = [new_solver.solve(extended, pattern).delay for extended in contexts]
            if (new_delay := max(delays)) > old_delay:
                readings = (
                    (sensor.name, sensor.get_state_name(state)) for sensor, state in signals
                )
                yield LatencyRegression(
                    alert=old.alert.name,
                    readings=dict(sorted(readings)),
                    context=contexts[delays.index(new_delay)],
                    before=old_delay,
                    after=None if new_delay == inf else new_delay,
                )


def _iterate_scenarios(solver: TimeToAlertSolver) -> Iterator[tuple[Context, frozenset[Signal]]]:
    evaluator = solver.evaluator
    for sensor, state in evaluator.list_signals(evaluator.alert_sensors):
        for context in evaluator.list_sensor_contexts(sensor):
            yield context, frozenset([(sensor, state)])
    for context in evaluator.context_set.contexts:
        for signals in find_minimal_sets(solver, context)[0]:
            yield context, signals
