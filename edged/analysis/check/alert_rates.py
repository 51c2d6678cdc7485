"""An alert's false-alert rate and detection probability, assuming that the model is correct.

Each window is an independent sample from the model. A pattern has an exact probability with the
event and without it. A pattern that opens the alert contributes that probability, multiplied by
the probability that its alarms last until the alert opens. For a small model every pattern is
summed. For a large one the single-sensor patterns are summed, and the remainder is estimated by
importance sampling, so that rare causes are represented.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from math import exp, inf
from random import Random
from typing import NamedTuple

from edged.analysis.check.alert_evaluator import AlertEvaluator, Pattern, Signal
from edged.analysis.check.contexts import Context
from edged.analysis.check.sampler import CauseValue, ImportanceSampler
from edged.analysis.check.time_to_alert import TimeToAlertSolver
from edged.config.network import get_ancestor_causes
from edged.config.schema import Sensor
from edged.config.values import YEAR
from edged.inference.elimination_plan import LOG_IMPOSSIBLE_THRESHOLD
from edged.inference.graph import compute_logsumexp, normalize_logs
from edged.model.component import SensorModel

MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 64, 512


class AlertRates(NamedTuple):
    false_alerts_per_year: float
    events_per_year: float
    detection_probability: float | None  # None if the event is impossible
    is_sampled: bool


class PatternProbability(NamedTuple):
    """The joint probability of a pattern in one window."""

    pattern: Pattern
    without_event: float
    with_event: float


def build_memoryless_solver(solver: TimeToAlertSolver) -> TimeToAlertSolver | None:
    """Return a solver whose windows are independent, or None if the event depends on tracking."""
    home, tracked = solver.evaluator.home, solver.evaluator.model.tracked
    if not tracked:
        return solver
    event_terms = tuple(solver.evaluator.alert.event.terms)
    event_causes = get_ancestor_causes(home, Sensor.model_construct(given=event_terms))
    if any(name in event_causes or not home.causes[name].memory for name in tracked):
        return None
    untracked = {name: home.causes[name].model_copy(update={"memory": None}) for name in tracked}
    memoryless_home = home.model_copy(update={"causes": home.causes | untracked})
    return TimeToAlertSolver(AlertEvaluator(memoryless_home))


def compute_alert_rates(solver: TimeToAlertSolver, context: Context, budget: float) -> AlertRates:
    """`budget` limits the `AlertEvaluator.cost` that sampling may add."""
    evaluator = solver.evaluator
    sampler = ImportanceSampler(evaluator, context)
    prior = sampler.event_prior
    singles = (dict([signal]) for signal in evaluator.list_signals(evaluator.alert_sensors))
    patterns = list(evaluator.enumerate_patterns() if evaluator.is_small else [{}, *singles])
    false_alert = detected = enumerated = 0.0
    results: dict[object, tuple[PatternProbability, PatternProbability]] = {}
    for pattern in patterns:
        if (key := evaluator.get_pattern_key(context, pattern)) not in results:
            graph = evaluator.build_window_graph(context, pattern, {}, complete=True)
            total = PatternProbability(pattern, *map(exp, evaluator.compute_event_weights(graph)))
            results[key] = total, _compute_alert_probability(solver, context, total)
        total, alerting = results[key]
        false_alert += alerting.without_event
        detected += alerting.with_event
        enumerated += total.with_event
    if not evaluator.is_small:
        samples = list(_sample_patterns(solver, context, sampler, patterns, budget))
        alerts = [_compute_alert_probability(solver, context, sample) for sample in samples]
        false_alert += sum(alert.without_event for alert in alerts)
        if sampled := sum(sample.with_event for sample in samples):
            detected += (prior - enumerated) * sum(alert.with_event for alert in alerts) / sampled
    window_count = YEAR / evaluator.home.window
    return AlertRates(
        false_alerts_per_year=false_alert * window_count,
        events_per_year=prior * window_count,
        detection_probability=min(1.0, detected / prior) if prior else None,
        is_sampled=not evaluator.is_small,
    )


def _compute_alert_probability(
    solver: TimeToAlertSolver, context: Context, total: PatternProbability
) -> PatternProbability:
    """Return the part of `total` in which the alarms last until the alert opens."""
    evaluator, pattern = solver.evaluator, total.pattern
    requirements = _list_duration_requirements(solver, context, pattern)
    if not requirements:
        return PatternProbability(pattern, 0.0, 0.0)
    if not all(any(durations.values()) for durations in requirements):
        return total

    def compute_weights(durations: dict[SensorModel, float]) -> tuple[float, float]:
        graph = evaluator.build_window_graph(context, pattern, durations)
        return evaluator.compute_event_weights(graph)

    unconstrained = compute_weights({})
    missed = [1.0, 1.0]
    for durations in requirements:
        for index, weight in enumerate(compute_weights(durations)):
            if unconstrained[index] > LOG_IMPOSSIBLE_THRESHOLD:
                missed[index] *= 1 - exp(weight - unconstrained[index])
    return PatternProbability(
        pattern, total.without_event * (1 - missed[0]), total.with_event * (1 - missed[1])
    )


def _list_duration_requirements(
    solver: TimeToAlertSolver, context: Context, pattern: Pattern
) -> list[dict[SensorModel, float]]:
    """Return alternative sets of minimum alarm durations, any one of which opens the alert."""
    timing = solver.solve(context, pattern)
    decaying = [sensor for sensor in pattern if not sensor.columns and sensor.decay_terms]
    # The threshold requires every alarm to last. The backstop requires any one safety alarm.
    requirements = []
    if timing.threshold_time < inf:
        requirements.append(
            {
                sensor: max(timing.crossing_time, timing.threshold_time - sensor.hold)
                for sensor in decaying
            }
        )
    backstop_time = solver.get_backstop_time(context, pattern, are_trips=True)
    if backstop_time == inf:
        return requirements
    by_backstop = [
        {sensor: backstop_time} if sensor in decaying else {}
        for sensor, state in pattern.items()
        if solver.get_backstop_time(context, {sensor: state}, are_trips=True) <= backstop_time
    ] or [dict.fromkeys(decaying, backstop_time)]
    # Alarms that outlast the backstop have already opened the alert.
    is_backstop_first = backstop_time <= timing.crossing_time
    return by_backstop if is_backstop_first else requirements + by_backstop


def _sample_patterns(
    solver: TimeToAlertSolver,
    context: Context,
    sampler: ImportanceSampler,
    excluded: Sequence[Pattern],
    budget: float,
) -> Iterator[PatternProbability]:
    """Condition half of the samples on the event, and the rest on each competing cause in turn."""
    evaluator, random, prior = solver.evaluator, Random(0), sampler.event_prior
    competitors = [
        value
        for cause in sorted(evaluator.related_causes - evaluator.alert.event.terms.keys())
        for value in sampler.list_unusual_values(cause)
    ]
    # The most frequent causes explain most false alerts, so they are sampled first and more often.
    competitors.sort(key=sampler.get_prior, reverse=True)
    conditions = cycle([*competitors, *competitors[: len(competitors) // 8] * 4] or [None])
    condition_counts: Counter[CauseValue | None] = Counter()
    pattern_counts: Counter[tuple[Signal, ...]] = Counter()
    max_cost = evaluator.cost + budget
    for index in range(MAX_SAMPLE_COUNT):
        if index >= MIN_SAMPLE_COUNT and evaluator.cost > max_cost:
            break
        condition = next(conditions) if index % 2 or not prior else None
        if not (condition or prior):
            return
        condition_counts[condition] += 1
        pattern = evaluator.to_pattern(sampler.sample_sensors(condition, random))
        # A competitor that set off no sensor is excluded, both here and from the weights below.
        is_relevant = not condition or any(condition[0] in sensor.ancestors for sensor in pattern)
        if is_relevant and pattern not in excluded:
            pattern_counts[tuple(pattern.items())] += 1
            solver.solve(context, pattern)  # charges the pattern's cost to the budget
    for signals, count in pattern_counts.items():
        pattern = dict(signals)
        graph = evaluator.build_window_graph(context, pattern, {})
        if not (posteriors := normalize_logs(evaluator.compute_event_weights(graph))):
            continue
        ancestors = {cause for sensor in pattern for cause in sensor.ancestors}
        values = [value for value in condition_counts if value and value[0] in ancestors]
        marginals = graph.compute_marginals(((), *((cause,) for cause, _ in values)))[1:]
        # The pattern's expected count among the samples, divided by its probability in the model.
        oversampling = condition_counts[None] and condition_counts[None] * posteriors[1] / prior
        for value, logs in zip(values, marginals, strict=True):
            posterior = exp(logs[value[1]] - compute_logsumexp(logs))
            oversampling += condition_counts[value] * posterior / sampler.get_prior(value)
        yield PatternProbability(pattern, *(part * count / oversampling for part in posteriors))
