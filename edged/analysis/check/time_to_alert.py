"""The time at which an alert opens if some sensors alarm together and stay in alarm.

The posterior is smooth between a few known breakpoints. It is probed at those and at times that
double, and a threshold crossing is then bisected to one second.
"""

from collections.abc import Iterator
from functools import cache
from math import inf
from typing import Literal, NamedTuple

from edged.analysis.alert_simulator import BackstopTimer
from edged.analysis.check.alert_evaluator import AlertEvaluator, Pattern, get_onset_time
from edged.analysis.check.contexts import Context
from edged.model.component import NEGLIGIBLE_LIFETIME_COUNT
from edged.model.posteriors import reaches_threshold


class TimeToAlert(NamedTuple):
    """Times are in seconds from the first alarm, and infinite for never."""

    threshold_time: float
    backstop_time: float
    crossing_time: float  # when the posterior reached the threshold and stayed for `confirm`
    initial_posterior: float
    max_posterior: float  # up to `threshold_time`

    @property
    def delay(self) -> float:
        return min(self.threshold_time, self.backstop_time)

    @property
    def reason(self) -> Literal["threshold", "backstop"] | None:
        if self.delay == inf:
            return None
        return "threshold" if self.threshold_time <= self.backstop_time else "backstop"


class TimeToAlertSolver:
    """Caches its results, because the searches revisit patterns."""

    def __init__(self, evaluator: AlertEvaluator) -> None:
        self.evaluator = evaluator
        self._backstop_timer = BackstopTimer(
            evaluator.home, evaluator.alert, evaluator.model.sensors
        )
        self._cache: dict[object, dict[object, TimeToAlert]] = {}

    def solve(self, context: Context, pattern: Pattern) -> TimeToAlert:
        results = self._cache.setdefault(frozenset(context.items()), {})
        if (key := self.evaluator.get_pattern_key(context, pattern)) not in results:
            results[key] = self._search(context, pattern)
        return results[key]

    def get_backstop_time(
        self, context: Context, pattern: Pattern, are_trips: bool = False
    ) -> float:
        alarms = (sensor.name for sensor, state in pattern.items() if state)
        return self._backstop_timer.get_delay(context, alarms, are_trips)

    def _search(self, context: Context, pattern: Pattern) -> TimeToAlert:
        evaluator, alert = self.evaluator, self.evaluator.alert
        threshold = alert.rule.threshold
        backstop_time = self.get_backstop_time(context, pattern)
        max_posterior, last_time, crossing_time, threshold_time = 0.0, 0.0, inf, inf

        @cache
        def get_posterior(time: float) -> float:
            probability, log_odds = evaluator.compute_posterior(context, pattern, time)
            # As in the engine, evidence that has become impossible keeps the last posterior.
            is_impossible = log_odds == -inf and time > last_time
            return get_posterior(last_time) if is_impossible else probability

        def bisect_crossing(low: float, high: float) -> float:
            while high - low > 1:
                middle = max(low + 1, (low + high) // 2)
                if reaches_threshold(get_posterior(middle), threshold):
                    high = middle
                else:
                    low = middle
            return high

        for probe_time in _iterate_probe_times(evaluator, pattern):
            # A crossing and the end of its `confirm` may both fall between two probes.
            while True:
                time = min(probe_time, threshold_time)
                if not reaches_threshold(get_posterior(time), threshold):
                    crossing_time = threshold_time = inf
                elif crossing_time == inf:
                    crossing_time = bisect_crossing(last_time, time)
                    threshold_time = crossing_time + alert.rule.confirm
                    time = min(time, threshold_time)
                max_posterior, last_time = max(max_posterior, get_posterior(time)), time
                if time in (probe_time, threshold_time):
                    break
            if time == threshold_time:
                break
        initial = get_posterior(get_onset_time(pattern))
        return TimeToAlert(threshold_time, backstop_time, crossing_time, initial, max_posterior)


def _iterate_probe_times(evaluator: AlertEvaluator, pattern: Pattern) -> Iterator[float]:
    """Yield times from 0 until the posterior is constant. Evaluate each before taking the next."""
    yield 0.0
    model = evaluator.model
    alarms = [sensor for sensor, state in pattern.items() if state and not sensor.columns]
    mean_durations = {mean for sensor in alarms for mean in sensor.lasts if mean < inf}
    response_times = {
        responds_within
        for cause in {cause for sensor in alarms for cause in sensor.causes}
        for (_, responds_within), names in model.causes[cause].sensor_groups.items()
        if responds_within and any(model.sensors[name] not in pattern for name in names)
    }
    expiry_times = evaluator.collect_change_times(pattern)
    just_before_expiry = (expiry - min(expiry / 2, 1e-3) for expiry in expiry_times)
    breakpoints = {*response_times, *expiry_times, *just_before_expiry}
    time_scales = [*mean_durations, *(response / 2 for response in response_times)]
    end_times = [*response_times, *(NEGLIGIBLE_LIFETIME_COUNT * mean for mean in mean_durations)]
    if model.tracked:
        time_scales.append(evaluator.home.step * 2)
        end_times += expiry_times
    end_time = max(end_times, default=0.0)
    time = max(1.0, min(time_scales, default=0.0) // 2)
    while time < 2 * end_time or not evaluator.has_converged(time / 2):
        yield from sorted(point for point in breakpoints if point < time)
        breakpoints = {point for point in breakpoints if point > time}
        yield time
        time *= 2
    yield from sorted(breakpoints)
