"""Estimates false alerts in closed form, from the delays of single sensors and of pairs.

Each harmless cause, and each sensor's own false alarm, occurs alone. It sets off each sensor
independently, for an exponential duration, and counts if one or two alarms outlast their delay.
"""

from collections.abc import Mapping
from math import exp, inf

from edged.analysis.check.alert_evaluator import AlertEvaluator
from edged.analysis.check.contexts import Context
from edged.config.values import YEAR
from edged.model.component import CauseModel, SensorModel
from edged.model.evidence import ALARM

# The seconds until an alert opens, by the first members of one or two sensor classes.
Delays = Mapping[tuple[SensorModel, ...], float]


def is_estimable(evaluator: AlertEvaluator) -> bool:
    """Whether the model has only independent yes/no causes, and noisy-OR sensors with a `kind`."""
    causes = (cause.spec for cause in evaluator.model.causes.values())
    return not (
        evaluator.model.tracked
        or any(spec.given or spec.states for spec in causes)
        or any(sensor.columns or not sensor.spec.kind for sensor in evaluator.alert_sensors)
    )


def estimate_false_alerts(evaluator: AlertEvaluator, context: Context, delays: Delays) -> float:
    """Return the false alerts in a year of `context`."""
    counts = {
        members[0]: len(members) for members in evaluator.sensor_classes if (members[0],) in delays
    }
    per_window = sum(
        count * sensor.false_alarm * _compute_survival(sensor, sensor.lasts[-1], delays[sensor,])
        for sensor, count in counts.items()
        if sensor.false_alarm
    )
    for name, cause in evaluator.model.causes.items():
        if name not in evaluator.alert.event.terms:
            prior = cause.priors[cause.select_prior_row(context)][ALARM]
            detectors = {sensor: count for sensor, count in counts.items() if name in sensor.causes}
            per_window += prior * _compute_alert_probability(cause, detectors, delays)
    return per_window * YEAR / evaluator.home.window


def _compute_alert_probability(
    cause: CauseModel, counts: Mapping[SensorModel, int], delays: Delays
) -> float:
    """Every pair is given the shortest delay of any pair, which errs toward more false alerts."""
    pair_delay = min(
        (delay for key, delay in delays.items() if len(key) == 2 and counts.keys() >= set(key)),
        default=inf,
    )
    # The probabilities that no alarm opens the alert alone, and that 0 or 1 outlast `pair_delay`.
    none, one = 1.0, 0.0
    for sensor, count in counts.items():
        probability, mean = sensor.spec.detects[cause.name], cause.spec.lasts or inf
        alone = probability * _compute_survival(sensor, mean, delays[sensor,])
        paired = max(alone, probability * _compute_survival(sensor, mean, pair_delay))
        for _ in range(count):
            none, one = none * (1 - paired), one * (1 - paired) + none * (paired - alone)
    return max(0.0, 1 - none - one)


def _compute_survival(sensor: SensorModel, mean_duration: float, delay: float) -> float:
    """Return the probability that an alarm lasts long enough to open the alert after `delay`."""
    if delay == inf:
        return 0.0
    # An intrusion sensor's delay was measured on one short trip.
    return 1.0 if sensor.traits.is_intrusion else exp(-delay / mean_duration)
