"""Selects the links between sensors and causes by BIC.

A link is tested on the windows in which the sensor's other causes are absent. It is kept if the
alarm rate is higher with the cause than without, by more than BIC's penalty for one parameter.
"""

from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import BoolArray, FloatArray
from edged.analysis.learning.odds import compute_information_gain, round_probability
from edged.analysis.learning.parameter_estimation import ParameterEstimator
from edged.analysis.learning.pending_changes import ConfigChange
from edged.config.kinds import get_traits

MAX_NEW_LINK_COUNT = 4
MIN_ALARM_COUNT = 2.5
# An existing link is removed only if it predicted at least this many alarms.
MIN_EXPECTED_ALARM_COUNT = 5.0


class _BicTest(NamedTuple):
    margin: float  # the gain in log likelihood, minus the BIC penalty
    hits: float
    trials: float


def _test_link(
    has_alarm: BoolArray, weight: FloatArray, present: FloatArray, windows: float
) -> _BicTest:
    with_cause, without = weight * present, weight * (1 - present)
    counts = np.array(
        [[weights[~has_alarm].sum(), weights[has_alarm].sum()] for weights in (without, with_cause)]
    )
    totals = counts.sum(axis=1)
    raises_rate = counts[1, 1] * totals[0] > counts[0, 1] * totals[1]
    margin = compute_information_gain(counts) * raises_rate - log(max(windows, 2)) / 2
    return _BicTest(float(margin), float(counts[1, 1]), float(totals[1]))


def find_new_links(
    estimator: ParameterEstimator, unlinked: Sequence[str], max_link_count: int
) -> Iterator[ConfigChange]:
    """Yield links for the `unlinked` sensors, which `estimator` includes with no causes."""
    windows, present = estimator.fit.windows, estimator.fit.present
    alarms, window_count = windows.get_alarm_matrix(), float(windows.weight.sum())
    for sensor in unlinked:
        column = estimator.sensors.index(sensor)
        has_alarm = alarms[:, column]
        weight = windows.weight * (has_alarm | windows.quiet[:, column])
        candidates = {
            name: index
            for index, name in enumerate(estimator.causes)
            if name not in estimator.training.fixed_causes
        }
        for _ in range(min(max_link_count, len(candidates))):
            tests = {
                name: _test_link(has_alarm, weight, present[:, index], window_count)
                for name, index in candidates.items()
            }
            cause, test = max(tests.items(), key=lambda pair: pair[1].margin)
            if test.margin <= 0 or test.hits < MIN_ALARM_COUNT:
                break
            probability = round_probability((test.hits + 0.5) / (test.trials + 1))
            yield ConfigChange(
                ("sensors", sensor, "detects", cause), probability, _format_basis(test, cause)
            )
            weight = weight * (1 - present[:, candidates.pop(cause)])


def find_unsupported_links(estimator: ParameterEstimator) -> Iterator[ConfigChange]:
    """Yield the removal of each existing link that the data contradict."""
    home, windows, present = estimator.home, estimator.fit.windows, estimator.fit.present
    alarms, window_count = windows.get_alarm_matrix(), float(windows.weight.sum())
    events = {cause for alert in home.alerts for cause, _ in home.get_event_terms(alert)}
    for column, sensor in enumerate(estimator.sensors):
        spec, has_alarm = home.sensors[sensor], alarms[:, column]
        is_safety = get_traits(spec.kind).is_safety
        observed_weight = windows.weight * (has_alarm | windows.quiet[:, column])
        linked = {
            cause: estimator.causes.index(cause)
            for cause, probability in spec.detects.items()
            if probability
        }
        for cause, index in list(linked.items()):
            if cause in estimator.training.fixed_causes or (is_safety and cause in events):
                continue
            others = [other for other in linked.values() if other != index]
            weight = observed_weight * np.prod(1 - present[:, others], axis=1)
            test = _test_link(has_alarm, weight, present[:, index], window_count)
            expected_count = test.trials * spec.detects[cause]
            if test.margin < 0 and expected_count >= max(MIN_EXPECTED_ALARM_COUNT, 2 * test.hits):
                del linked[cause]
                basis = f"not supported by BIC: {_format_basis(test, cause)}"
                yield ConfigChange(("sensors", sensor, "detects", cause), None, basis)


def _format_basis(test: _BicTest, cause: str) -> str:
    return f"sounded in {test.hits:,.0f} of {test.trials:,.0f} windows with {cause}"
