"""Searches for the minimal sets of sensors that open an alert, and for its highest posterior."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import inf

from edged.analysis.check.alert_evaluator import AlertEvaluator, Pattern, Signal
from edged.analysis.check.contexts import Context
from edged.analysis.check.time_to_alert import TimeToAlert, TimeToAlertSolver
from edged.model.component import SensorModel

AlertingSets = dict[frozenset[Signal], TimeToAlert]

MAX_UNGROUPED_SENSOR_COUNT = 6
MAX_LISTED_CLASS_MEMBER_COUNT = 6
# The `AlertEvaluator.cost` that each search of a large model may add, per sensor of the alert.
BUDGET_PER_SENSOR = 600


def compute_search_budget(evaluator: AlertEvaluator) -> float:
    """Return the budget of one search in one context."""
    sensors = evaluator.select_representatives(
        evaluator.alert_sensors, MAX_LISTED_CLASS_MEMBER_COUNT
    )
    return BUDGET_PER_SENSOR * len(sensors) / len(evaluator.context_set.contexts)


def find_minimal_sets(solver: TimeToAlertSolver, context: Context) -> tuple[AlertingSets, bool]:
    """Return the sets of two or more signals that improve on all of their subsets.

    A set improves on a subset if only it alerts, if it reaches the threshold at time 0, or if it
    alerts in at most half the time. The second result is whether the search was exhaustive.
    """
    evaluator = solver.evaluator
    groups, budget = group_sensors(evaluator), compute_search_budget(evaluator)
    all_sets: AlertingSets = {}
    is_exhaustive = len(groups) <= 1
    for group in groups:
        sensors = evaluator.select_representatives(group, MAX_LISTED_CLASS_MEMBER_COUNT)
        is_exhaustive &= len(sensors) == len(group)
        singles = {
            signal: solver.solve(context, dict([signal]))
            for signal in evaluator.list_signals(sensors)
        }
        ranked = sorted(singles, key=lambda signal: -singles[signal].max_posterior)
        max_cost = inf if evaluator.is_small else evaluator.cost + budget / len(groups)
        sets = {frozenset([signal]): singles[signal] for signal in ranked if singles[signal].reason}
        signals = [signal for signal in ranked if singles[signal].crossing_time]
        for candidate in _iterate_candidates(signals, sets):
            if evaluator.cost > max_cost:
                is_exhaustive = False
                break
            timing = solver.solve(context, dict(candidate))
            evaluator.cost += 1  # a cached result must also use up the budget
            subset_delay = min(
                (known.delay for subset, known in sets.items() if subset.issubset(candidate)),
                default=inf,
            )
            is_significant = timing.delay <= subset_delay / 2 or not timing.crossing_time
            if timing.delay < subset_delay and is_significant:
                sets[frozenset(candidate)] = timing
        if not (sets or is_exhaustive):
            ranked = evaluator.list_signals(group)
            ranked.sort(key=lambda signal: -solver.solve(context, dict([signal])).max_posterior)
            sets = _find_greedy_set(solver, context, ranked)
        all_sets |= {members: timing for members, timing in sets.items() if len(members) > 1}
    return all_sets, is_exhaustive


def group_sensors(evaluator: AlertEvaluator) -> list[tuple[SensorModel, ...]]:
    """Return the sensors as one group or, if there are many, one group per cause of the event."""
    sensors = evaluator.sensors if evaluator.is_small else list(evaluator.alert_sensors)
    if len(sensors) <= MAX_UNGROUPED_SENSOR_COUNT:
        return [tuple(sensors)]
    groups = (
        tuple(sensor for sensor in sensors if cause in sensor.ancestors)
        for cause in evaluator.alert.event.terms
    )
    return [group for group in dict.fromkeys(groups) if group]


def _iterate_candidates(
    signals: Sequence[Signal], sets: AlertingSets
) -> Iterator[tuple[Signal, ...]]:
    """Yield sets by size, extending only those that do not reach the threshold at time 0.

    The caller adds to `sets` between items.
    """
    level: Sequence[tuple[int, ...]] = [(index,) for index in range(len(signals))]
    while level:
        extendable, next_level = set(level), []
        for indices in level:
            for added_index in range(indices[-1] + 1, len(signals)):
                extended = (*indices, added_index)
                candidate = tuple(signals[index] for index in extended)
                is_distinct = len(dict(candidate)) == len(extended)
                if is_distinct and extendable.issuperset(combinations(extended, len(indices))):
                    yield candidate
                    timing = sets.get(frozenset(candidate))
                    if not timing or timing.crossing_time:
                        next_level.append(extended)
        level = next_level


def _find_greedy_set(
    solver: TimeToAlertSolver, context: Context, signals: Sequence[Signal]
) -> AlertingSets:
    """Return at most one minimal set, taken from the start of `signals`."""
    strongest = sorted(dict(reversed(signals)).items(), key=signals.index)
    size = 2
    while not solver.solve(context, dict(strongest[:size])).reason:
        if size >= len(strongest):
            return {}
        size *= 2
    selected = strongest[:size]
    for signal in reversed(strongest[:size]):
        remaining = [other for other in selected if other != signal]
        if solver.solve(context, dict(remaining)).reason:
            selected = remaining
    return {frozenset(selected): solver.solve(context, dict(selected))}


def find_strongest_pattern(
    solver: TimeToAlertSolver, context: Context, sensors: Sequence[SensorModel]
) -> Pattern:
    """Return each of `sensors` in the state that, alone, gives the highest initial posterior."""
    evaluator = solver.evaluator
    pattern: dict[SensorModel, int | None] = {}
    idle_log_odds = evaluator.compute_posterior(context, {}, 0.0).log_odds
    for sensor in sensors:
        strongest = max(
            (dict([signal]) for signal in evaluator.list_signals([sensor])),
            key=lambda single: solver.solve(context, single).initial_posterior,
        )
        if (
            not sensor.columns
            or evaluator.compute_posterior(context, strongest, 0.0).log_odds > idle_log_odds
        ):
            pattern.update(strongest)
    return pattern


def find_best_case(solver: TimeToAlertSolver, context: Context) -> TimeToAlert:
    """Return a case that opens by threshold if one is found, else that of the highest posterior."""
    evaluator = solver.evaluator

    def get_rank(pattern: Pattern) -> tuple[bool, float]:
        timing = solver.solve(context, pattern)
        return timing.threshold_time < inf, timing.max_posterior

    if evaluator.is_small:
        return solver.solve(context, max(evaluator.enumerate_patterns(), key=get_rank))
    best: Pattern = {}
    for group in group_sensors(evaluator):
        singles = [dict([signal]) for signal in evaluator.list_signals(group)]
        best = max([best, *singles, find_strongest_pattern(solver, context, group)], key=get_rank)
        if get_rank(best)[0]:
            return solver.solve(context, best)
    # Hill climbing: toggle one signal at a time, among the sensors that share a cause with `best`.
    causes = {cause for sensor in best for cause in sensor.ancestors}
    related = [sensor for sensor in evaluator.sensors if not causes.isdisjoint(sensor.ancestors)]
    for sensor, state in evaluator.list_signals(related):
        toggled = {**best, sensor: state}
        if best.get(sensor) == state:
            del toggled[sensor]
        if get_rank(toggled) > get_rank(best) and get_rank(best := toggled)[0]:
            break
    return solver.solve(context, best)
