"""The data of an alert's charts: the posterior on one sensor as a parameter varies."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edged.analysis.check.alert_evaluator import AlertEvaluator, get_start_time
from edged.analysis.check.contexts import Context
from edged.analysis.check.formatting import format_context, format_readings
from edged.analysis.check.results import AlertCheckResult, ScenarioResult
from edged.analysis.intervals import FloatArray
from edged.inference.graph import normalize_logs
from edged.model.component import SensorModel
from edged.model.evidence import Observation
from edged.model.factor_graph_builder import ComponentFactorGraph

MAX_CURVE_COUNT = 6
MIN_DURATION_SECONDS = 180.0
TIME_POINT_COUNT = 61
# Keeps probabilities of 0 and 1 finite on a logarithmic axis.
PROBABILITY_MARGIN = 1e-15


@dataclass(frozen=True)
class Curve:
    label: str
    scenario: ScenarioResult
    prior: float
    reliability: float  # the probability of the scenario's reading, given the event
    times: FloatArray
    posteriors: FloatArray  # at each of `times`

    def compute_posterior(self, prior: ArrayLike, reliability: ArrayLike) -> FloatArray:
        """Apply Bayes' rule, holding fixed the probability of the reading without the event."""
        odds = _to_odds(self.scenario.posterior) * _to_odds(prior) / _to_odds(self.prior)
        odds = odds * np.asarray(reliability) / max(self.reliability, PROBABILITY_MARGIN)
        return np.asarray(odds / (1 + odds))


def _to_odds(probability: ArrayLike) -> FloatArray:
    values = np.asarray(probability, dtype=float)
    clip_intervals = np.clip(values, PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)
    return np.asarray(clip_intervals / (1 - clip_intervals))


def build_curves(evaluator: AlertEvaluator, alert: AlertCheckResult) -> list[Curve]:
    """Return curves for the strongest context of each sensor, then for the next strongest."""
    counts: Counter[str] = Counter()
    ranked = []
    # Equal curves would hide each other, and an impossible event has nothing to draw.
    distinct: dict[object, ScenarioResult] = {}
    for scenario in alert.alone:
        if scenario.highest:
            key = f"{scenario.posterior:.6g}", f"{scenario.highest:.6g}", scenario.after
            distinct.setdefault(key, scenario)
    for scenario in sorted(distinct.values(), key=lambda scenario: -scenario.posterior):
        readings = format_readings(scenario)
        ranked.append((counts[readings], scenario))
        counts[readings] += 1
    ranked.sort(key=lambda pair: pair[0])
    scenarios = [scenario for _, scenario in ranked[:MAX_CURVE_COUNT]]
    delays = [scenario.after for scenario in scenarios if scenario.after]
    duration = max(MIN_DURATION_SECONDS, 1.5 * max(delays, default=0.0))
    if evaluator.model.tracked:
        duration = max(duration, 10 * evaluator.home.step)
    times = np.linspace(0, duration, TIME_POINT_COUNT)
    has_contexts = any(scenario.context for scenario in alert.alone)
    return [build_curve(evaluator, scenario, times, has_contexts) for scenario in scenarios]


def build_curve(
    evaluator: AlertEvaluator, scenario: ScenarioResult, times: FloatArray, has_contexts: bool
) -> Curve:
    ((name, reading),) = scenario.readings.items()
    sensor, context = evaluator.model.sensors[name], scenario.context
    state = list(map(sensor.get_state_name, range(sensor.state_count))).index(reading)
    label = format_readings(scenario)
    if has_contexts:
        label += f", {format_context(context)}"
    prior = evaluator.compute_posterior(context, dict.fromkeys(evaluator.sensors), 0.0)
    posteriors = [
        evaluator.compute_posterior(context, {sensor: state}, float(time)).probability
        for time in np.maximum(times, get_start_time(sensor, state))
    ]
    reliability = _compute_distribution_given_event(evaluator, context, sensor)[state]
    return Curve(label, scenario, prior.probability, reliability, times, np.array(posteriors))


def _compute_distribution_given_event(
    evaluator: AlertEvaluator, context: Context, sensor: SensorModel
) -> list[float]:
    prior_evidence = evaluator.build_prior_evidence(context)
    weights = []
    for state in range(sensor.state_count):
        evidence = prior_evidence._replace(observations={sensor.name: Observation(state)})
        graph = ComponentFactorGraph(evaluator.model, evidence, complete=True).graph
        weights.append(evaluator.compute_event_weights(graph)[1])
    return normalize_logs(weights) or [0.0] * len(weights)
