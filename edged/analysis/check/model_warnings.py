"""Detects parameters that are valid but are unlikely to be intended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import inf
from typing import Literal

from edged.analysis.check.alert_evaluator import AlertEvaluator, Pattern, get_onset_time
from edged.analysis.check.contexts import Context, describe_context
from edged.analysis.check.minimal_sets import find_best_case, find_strongest_pattern, group_sensors
from edged.analysis.check.time_to_alert import TimeToAlertSolver
from edged.config.kinds import get_traits
from edged.config.schema import Home
from edged.config.values import format_duration, format_probability
from edged.model.component import SensorModel
from edged.model.evidence import ALARM
from edged.model.posteriors import MAX_LOG_ODDS, reaches_threshold

# A change in the odds of 0.01%.
MIN_LOG_ODDS_CHANGE = 1e-4
MAX_PROBED_NEIGHBOR_COUNT = 4


@dataclass(frozen=True)
class ModelWarning:
    kind: Literal[
        "no_alerts",
        "never_opens",
        "open_at_rest",
        "changes_nothing",
        "veto",
        "opens_nothing",
        "outdated",
        "reaches_nobody",
        "url_unchecked",
    ]
    message: str
    alert: str | None = None
    sensor: str | None = None


def _format_condition(context: Context) -> str:
    return f" when {describe_context(context)}" if context else ""


def check_threshold_reachable(
    solver: TimeToAlertSolver,
) -> Iterator[ModelWarning]:
    evaluator = solver.evaluator
    alert, rule, contexts = evaluator.alert, evaluator.alert.rule, evaluator.context_set.contexts
    if evaluator.home.preset and alert.backstops:
        return  # with few sensors, the preset relies on its backstops by design
    best_cases = []
    for context in contexts:
        best_cases.append(find_best_case(solver, context))
        if best_cases[-1].threshold_time < inf:
            return
    backstops = {
        solver.get_backstop_time(context, {sensor: ALARM})
        for sensor, context in product(evaluator.alert_sensors, contexts)
    }
    if backstops == {0}:
        return  # every alarm alerts immediately, so the threshold delays nothing
    ceiling = max(timing.max_posterior for timing in best_cases)
    threshold = format_probability(rule.threshold)
    effect = "can open only by its backstop" if alert.backstops else "can never open"
    if not evaluator.sensors:
        reason = "no sensor bears on it. Add it to a sensor's `detects`"
    elif reaches_threshold(ceiling, rule.threshold):
        confirm = format_duration(rule.confirm)
        reason = f"it reaches {threshold}, but never for the {confirm} of `confirm`. Shorten that"
    else:
        reason = (
            f"its ceiling is {format_probability(ceiling)}, under the threshold of {threshold}. "
            "Lower the threshold or add a sensor"
        )
    yield ModelWarning("never_opens", f"alert {alert.name} {effect}: {reason}.", alert.name)


def check_closed_when_idle(solver: TimeToAlertSolver) -> Iterator[ModelWarning]:
    evaluator, alert = solver.evaluator, solver.evaluator.alert
    all_offline = dict.fromkeys(evaluator.sensors)
    patterns: dict[str, Pattern] = {
        "every sensor quiet": {},
        "no evidence, as at start-up or with its sensors offline": all_offline,
    }
    for description, context in product(patterns, evaluator.context_set.contexts):
        if (timing := solver.solve(context, patterns[description])).reason:
            message = (
                f"alert {alert.name} is open with {description}{_format_condition(context)}: "
                f"{format_probability(timing.max_posterior)} reaches the threshold of "
                f"{format_probability(alert.rule.threshold)}. Raise it, or lower the prior."
            )
            yield ModelWarning("open_at_rest", message, alert.name)
            return


def check_vetoes(solver: TimeToAlertSolver) -> Iterator[ModelWarning]:
    """Warn of each sensor whose idle state blocks an alert that the rest of its group raises."""
    evaluator = solver.evaluator
    reported: set[SensorModel] = set()
    for group, context in product(group_sensors(evaluator), evaluator.context_set.contexts):
        if not evaluator.is_event_possible(context):
            continue
        sensors = [sensor for sensor in group if sensor in evaluator.alert_sensors]
        strongest = find_strongest_pattern(solver, context, sensors)
        for first in evaluator.select_representatives(strongest, 1):
            others = {other: state for other, state in strongest.items() if other != first}
            if first not in reported and _is_veto(solver, context, first, others):
                for sensor in evaluator.sensor_classes[evaluator.class_indices[first]]:
                    reported.add(sensor)
                    others = {other: state for other, state in strongest.items() if other != sensor}
                    message = _describe_veto(solver, context, sensor, others)
                    yield ModelWarning("veto", message, evaluator.alert.name, sensor.name)


def _is_veto(
    solver: TimeToAlertSolver, context: Context, sensor: SensorModel, others: Pattern
) -> bool:
    def sustains_alert(pattern: Pattern) -> bool:
        if solver.solve(context, pattern).threshold_time == inf:
            return False
        # An alert that opens before `responds_within` is vetoed if the event is then impossible.
        later = solver.evaluator.compute_posterior(context, pattern, sensor.spec.responds_within)
        return later.log_odds > -MAX_LOG_ODDS

    # A few alarms outweigh most quiet sensors, and are much cheaper to evaluate than all of them.
    subset = dict(islice(others.items(), MAX_PROBED_NEIGHBOR_COUNT))
    if not others or sustains_alert(subset) or sustains_alert(others):
        return False
    return sustains_alert({**others, sensor: None})


def _describe_veto(
    solver: TimeToAlertSolver, context: Context, sensor: SensorModel, others: Pattern
) -> str:
    evaluator = solver.evaluator
    when_idle = solver.solve(context, others)
    when_offline = solver.solve(context, {**others, sensor: None})
    vetoed_posterior = 0.0 if when_idle.threshold_time < inf else when_idle.max_posterior
    backstop_note = " Only the backstop then opens it." if when_idle.reason == "backstop" else ""
    state = sensor.get_state_name(evaluator.idle_states[sensor]) if sensor.spec.states else "quiet"
    return (
        f"sensor {sensor.name} can veto alert {evaluator.alert.name}{_format_condition(context)}: "
        f"while it is {state}, its neighbours together get to "
        f"{format_probability(vetoed_posterior)}, against "
        f"{format_probability(when_offline.max_posterior)} without it.{backstop_note} "
        "If it can miss a real event, lower its chance of detecting one."
    )


def _affects_alert(evaluator: AlertEvaluator, sensor: SensorModel) -> bool:
    """Whether `sensor` changes the posterior, alone or by explaining away other alarms."""
    if any(sensor.name in backstop.sensors for backstop in evaluator.alert.backstops):
        return True
    neighbors = [
        other
        for other in evaluator.alert_sensors
        if other != sensor and other.ancestors & sensor.ancestors
    ]
    neighbor_signals = evaluator.list_signals(neighbors[:MAX_PROBED_NEIGHBOR_COUNT])
    backgrounds: list[Pattern] = [{}, *(dict([signal]) for signal in neighbor_signals)]
    if evaluator.is_small:
        others = (other for other in evaluator.sensors if other != sensor)
        backgrounds.append(dict(evaluator.list_signals(others)))
    times = [0.0, 2 * evaluator.home.step] if evaluator.model.tracked else [0.0]
    contexts = evaluator.list_sensor_contexts(sensor)
    for context, background, elapsed in product(contexts, backgrounds, times):
        for _, state in evaluator.list_signals([sensor]):
            pattern = {**background, sensor: state}
            time = max(elapsed, get_onset_time(pattern))
            before = evaluator.compute_posterior(context, background, time).log_odds
            after = evaluator.compute_posterior(context, pattern, time).log_odds
            if after > -inf and abs(after - before) > MIN_LOG_ODDS_CHANGE:
                return True
    return False


def check_sensors_have_effect(
    home: Home, evaluators: Sequence[AlertEvaluator]
) -> Iterator[ModelWarning]:
    pairs = [(evaluator, sensor) for evaluator in evaluators for sensor in evaluator.sensors]
    # A sensor nearly always affects its own alert, which avoids evaluating it on the others.
    pairs.sort(key=lambda pair: pair[1] not in pair[0].alert_sensors)
    has_effect = {member: True for spec in home.sensors.values() for member in spec.sensors}
    for evaluator, sensor in pairs:
        has_effect[sensor.name] = has_effect.get(sensor.name) or _affects_alert(evaluator, sensor)
    for name, spec in home.sensors.items():
        if has_effect.get(name) or spec.placement == "pet_flap":
            continue
        if not (spec.detects or spec.given):
            reason = "it has no `detects` or `table`, so it is only recorded"
        elif name in has_effect:
            reason = "no alert's odds move, whatever it shows"
        else:
            reason = "no alert depends on what it detects"
        message = f"sensor {name} changes nothing: {reason}."
        yield ModelWarning("changes_nothing", message, sensor=name)


def check_critical_sensors(
    home: Home, solvers: Sequence[TimeToAlertSolver]
) -> Iterator[ModelWarning]:
    """Yield an error for each safety or water sensor that can open no incident, even with help."""
    for name, spec in home.sensors.items():
        if not get_traits(spec.kind).is_safety_critical:
            continue
        own = [solver for solver in solvers if name in solver.evaluator.alert.sensors]
        if any(_can_open(solver, solver.evaluator.model.sensors[name]) for solver in own):
            continue
        if own:
            alert = own[0].evaluator.alert.name
            hint = f"Give alert {alert} a `backstop` or a lower threshold"
        else:
            hint = "Add a cause that it detects to an alert's `event`, or remove its `kind`"
        message = f"{spec.kind} sensor {name} can open no incident. {hint}."
        yield ModelWarning("opens_nothing", message, sensor=name)


def _can_open(solver: TimeToAlertSolver, sensor: SensorModel) -> bool:
    evaluator = solver.evaluator
    if any(sensor.name in backstop.sensors for backstop in evaluator.alert.backstops):
        return True
    causes = sensor.ancestors.intersection(evaluator.alert.event.terms)
    neighbors = [other for other in evaluator.alert_sensors if other.ancestors & causes]
    for context in evaluator.list_sensor_contexts(sensor):
        for _, state in evaluator.list_signals([sensor]):
            if solver.solve(context, {sensor: state}).reason:
                return True
            strongest = find_strongest_pattern(solver, context, neighbors)
            if solver.solve(context, {**strongest, sensor: state}).reason:
                return True
    return False
