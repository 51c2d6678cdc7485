"""Runs every analysis of `edged check` on a home."""

from collections.abc import Iterable, Iterator
from math import inf

from edged.analysis.check import model_warnings
from edged.analysis.check.alert_evaluator import Signal, build_evaluators
from edged.analysis.check.alert_rates import build_memoryless_solver, compute_alert_rates
from edged.analysis.check.contexts import Context
from edged.analysis.check.coverage import compute_coverage
from edged.analysis.check.minimal_sets import (
    compute_search_budget,
    find_best_case,
    find_minimal_sets,
)
from edged.analysis.check.model_warnings import ModelWarning
from edged.analysis.check.nuisance_rates import Delays, estimate_false_alerts, is_estimable
from edged.analysis.check.results import (
    AlertCheckResult,
    CheckResult,
    ContextCheckResult,
    ScenarioResult,
)
from edged.analysis.check.time_to_alert import TimeToAlert, TimeToAlertSolver
from edged.analysis.explanation_text import describe_alert_rule
from edged.config.kinds import get_traits
from edged.config.rules import describe_rule
from edged.config.schema import DEVICE_SIGNALS, Home, Source


def compute_model_key(home: Home) -> str:
    """Return a key that is equal for homes that differ only in names, topics and decoding."""
    decoding = {"__all__": {*Source.model_fields, *DEVICE_SIGNALS, "bridge", "ieee", "room"}}
    unused = dict.fromkeys(("name", "recipients", "actions", "ignored_devices"), True)
    model = home.model_dump(exclude={**unused, "sensors": decoding, "context": decoding})
    sources = [
        describe_rule(name, spec)
        if get_traits(spec.kind).is_rule
        else (spec.is_numeric, spec.tamper is None)
        for name, spec in home.sensors.items()
    ]
    return repr((model, sources))


def check(home: Home, *, tables: bool = True) -> CheckResult:
    """Return which sensors open each alert and when, its yearly rates, and model warnings.

    Without `tables`, an alert with `coverage` has no `alone` or `contexts`, which is quicker.
    """
    solvers = [TimeToAlertSolver(evaluator) for evaluator in build_evaluators(home)]
    alerts = {solver.evaluator.alert.name: _check_alert(home, solver, tables) for solver in solvers}
    errors = list(model_warnings.check_critical_sensors(home, solvers))
    warnings: list[ModelWarning] = []
    for solver in solvers:
        warnings += model_warnings.check_threshold_reachable(solver)
        warnings += model_warnings.check_closed_when_idle(solver)
        warnings += model_warnings.check_vetoes(solver)
    if solvers:
        evaluators = [solver.evaluator for solver in solvers]
        warnings += model_warnings.check_sensors_have_effect(home, evaluators)
    else:
        warnings.append(ModelWarning("no_alerts", "there are no alerts, so nothing is ever sent."))
    guarded = {name for solver in solvers for name in solver.evaluator.alert.sensors}
    guarded.update(member for spec in home.sensors.values() for member in spec.sensors)
    unguarded = [
        name
        for name, spec in home.sensors.items()
        if get_traits(spec.kind).is_intrusion and name not in guarded
    ]
    return CheckResult(alerts, warnings, errors, unguarded)


def _check_alert(home: Home, solver: TimeToAlertSolver, tables: bool) -> AlertCheckResult:
    evaluator = solver.evaluator
    rule, rate_solver = evaluator.alert.rule, build_memoryless_solver(solver)
    if condition := describe_alert_rule(evaluator.model, evaluator.alert):
        return AlertCheckResult(
            threshold=rule.threshold,
            confirm=rule.confirm,
            backstop=None,
            alone=[],
            contexts=[],
            all_contexts_tried=True,
            memory_left_out=[],
            coverage=[],
            sounding_backstop=None,
            condition=condition,
        )
    contexts, all_contexts_tried = evaluator.context_set
    backstop = None if rule.backstop == inf else rule.backstop
    has_critical_sensor = any(s.traits.is_safety_critical for s in evaluator.alert_sensors)

    def compute_false_alerts(context: Context, delays: Delays) -> float | None:
        if not (rate_solver and evaluator.home.preset):
            return None  # the tables have a figure
        if is_estimable(evaluator):
            return estimate_false_alerts(evaluator, context, delays)
        budget = compute_search_budget(evaluator)
        return compute_alert_rates(rate_solver, context, budget).false_alerts_per_year

    coverage = compute_coverage(home, evaluator, compute_false_alerts)
    tables = tables or not coverage
    best_cases = [(context, find_best_case(solver, context)) for context in contexts if tables]
    return AlertCheckResult(
        threshold=rule.threshold,
        confirm=rule.confirm,
        backstop=backstop,
        sounding_backstop=backstop if has_critical_sensor else None,
        alone=list(_check_single_sensors(solver)) if tables else [],
        contexts=[_check_context(solver, rate_solver, *pair) for pair in best_cases],
        all_contexts_tried=all_contexts_tried,
        memory_left_out=list(evaluator.model.tracked) if rate_solver else [],
        coverage=coverage,
    )


def _check_single_sensors(solver: TimeToAlertSolver) -> Iterator[ScenarioResult]:
    evaluator = solver.evaluator
    contexts = evaluator.context_set.contexts
    for sensor, state in evaluator.list_signals(evaluator.sensors):
        # A sensor of other causes is listed only if it opens the alert, as it can through a table.
        if sensor in evaluator.alert_sensors or (
            evaluator.is_small
            and any(solver.solve(context, {sensor: state}).reason for context in contexts)
        ):
            for context in evaluator.list_sensor_contexts(sensor):
                yield _check_scenario(solver, context, [(sensor, state)])


def _check_context(
    solver: TimeToAlertSolver,
    rate_solver: TimeToAlertSolver | None,
    context: Context,
    best_case: TimeToAlert,
) -> ContextCheckResult:
    evaluator = solver.evaluator
    is_reachable = best_case.threshold_time < inf
    sets, is_exhaustive = find_minimal_sets(solver, context) if is_reachable else ({}, True)
    indices = {sensor: index for index, sensor in enumerate(evaluator.sensors)}
    together = [
        _check_scenario(solver, context, sorted(signals, key=lambda signal: indices[signal[0]]))
        for signals in sets
    ]
    together.sort(key=lambda result: (len(result.readings), result.after, -result.posterior))
    budget = compute_search_budget(evaluator)
    # In a large preset home, sampling is slow and much noisier than the estimate in `coverage`.
    if evaluator.home.preset and not evaluator.is_small and is_estimable(evaluator):
        rate_solver = None
    rates = compute_alert_rates(rate_solver, context, budget) if rate_solver else None
    return ContextCheckResult(
        context=context,
        together=together,
        all_sets_tried=is_exhaustive,
        ceiling=None if is_reachable else best_case.max_posterior,
        false_alerts_a_year=rates.false_alerts_per_year if rates else None,
        events_a_year=rates.events_per_year if rates else None,
        caught=rates.detection_probability if rates else None,
        sampled=rates.is_sampled if rates else False,
    )


def _check_scenario(
    solver: TimeToAlertSolver, context: Context, signals: Iterable[Signal]
) -> ScenarioResult:
    pattern = dict(signals)
    timing = solver.solve(context, pattern)
    return ScenarioResult(
        alert=solver.evaluator.alert.name,
        readings={sensor.name: sensor.get_state_name(state) for sensor, state in pattern.items()},
        context=context,
        after=None if timing.delay == inf else timing.delay,
        reason=timing.reason,
        posterior=timing.initial_posterior,
        highest=timing.max_posterior,
    )
