"""The evidence of quiet sensors, which is a product and so folds into one factor per cause."""

from collections.abc import Mapping, Sequence
from math import exp, inf, log1p
from weakref import WeakKeyDictionary

from edged.config.network import AlertEvent
from edged.inference.elimination_plan import LOG_ZERO
from edged.model.component import ComponentModel, Response, SensorProfile

MAX_BASELINE_COUNT = 4  # per component
# A slow sensor's silence gains weight ever faster, so a bound for a shorter time is tighter.
MAX_DECAY_BOUND_SECONDS = 300.0


def compute_response_fraction(age: float, responds_within: float) -> float:
    return age / responds_within if age < responds_within else 1.0


def compute_log_miss(probability: float) -> float:
    return log1p(-probability) if probability < 1 else LOG_ZERO


class QuietCounts:
    """For each cause, the number of quiet sensors with each response."""

    __slots__ = ("_baseline", "_observed")

    def __init__(
        self,
        model: ComponentModel,
        unknown: frozenset[str],
        observed_counts: Mapping[SensorProfile, int],
    ) -> None:
        """`observed_counts` counts the sensors that have an observation and are not `unknown`."""
        baseline = self._baseline = _get_baseline(model, unknown)
        observed: dict[str, dict[Response, int]] = {}
        for profile, count in observed_counts.items():
            for index, cause in enumerate(profile.causes):
                if (counts := observed.get(cause)) is None:
                    counts = observed[cause] = baseline.get_counts(cause).copy()
                counts[profile.responses[index]] -= count
        self._observed = observed

    def get_counts(self, cause: str) -> Mapping[Response, int]:
        return self._observed.get(cause) or self._baseline.get_counts(cause)

    def compute_log_silence(self, cause: str, age: float) -> float:
        """Return the log probability that all quiet sensors miss `cause`, `age` seconds in."""
        return _compute_log_silence(self.get_counts(cause), age)

    def bound_decay(self, cause: str, age: float) -> tuple[float, float]:
        """Return the maximum mean fall per second of the log silence, and the seconds it lasts."""
        rate = max_remaining = 0.0
        for (probability, responds_within), count in self.get_counts(cause).items():
            if count and (remaining := responds_within - age) > 0:
                # The log silence is concave in `age`, so the chord to its end is a bound.
                at_present = compute_log_miss(probability * age / responds_within)
                at_end = compute_log_miss(probability)
                if remaining > MAX_DECAY_BOUND_SECONDS:
                    remaining = MAX_DECAY_BOUND_SECONDS
                    at_end = compute_log_miss(probability * (age + remaining) / responds_within)
                rate += count * (at_present - at_end) / remaining
                if remaining > max_remaining:
                    max_remaining = remaining
        return rate, max_remaining

    def get_log_absences(self, event: AlertEvent) -> Mapping[str, Sequence[tuple[float, float]]]:
        """For each cause of `event` that is not in `core`, return one entry per prior row.

        An entry is the log prior and the log posterior of the cause's absence if it has no alarm.
        """
        return self._baseline.get_log_absences(event)


class _Baseline:
    """Memoised counts for one set of unknown sensors, with every other sensor quiet."""

    __slots__ = ("_causes", "_core", "_counts", "_log_absences", "_unknown")

    def __init__(self, model: ComponentModel, unknown: frozenset[str]) -> None:
        self._causes, self._core = model.causes, model.core
        self._unknown = unknown
        self._counts: dict[str, dict[Response, int]] = {}
        self._log_absences: dict[object, dict[str, list[tuple[float, float]]]] = {}

    def get_log_absences(self, event: AlertEvent) -> Mapping[str, Sequence[tuple[float, float]]]:
        if (absences := self._log_absences.get(event.variable)) is None:
            absences = self._log_absences[event.variable] = {}
            for name in event.terms.keys() - self._core:
                silence = exp(_compute_log_silence(self.get_counts(name), inf))
                absences[name] = [
                    (log1p(-present), -log1p(present * silence / absent))
                    for absent, present in self._causes[name].priors
                ]
        return absences

    def get_counts(self, cause: str) -> dict[Response, int]:
        if (counts := self._counts.get(cause)) is None:
            counts = self._counts[cause] = {
                response: len(names) - len(self._unknown.intersection(names))
                for response, names in self._causes[cause].sensor_groups.items()
            }
        return counts


_baselines: WeakKeyDictionary[ComponentModel, dict[frozenset[str], _Baseline]] = WeakKeyDictionary()


def _get_baseline(model: ComponentModel, unknown: frozenset[str]) -> _Baseline:
    if (baselines := _baselines.get(model)) is None:
        baselines = _baselines[model] = {}
    if (baseline := baselines.get(unknown)) is None:
        if len(baselines) >= MAX_BASELINE_COUNT:
            baselines.clear()
        baseline = baselines[unknown] = _Baseline(model, unknown)
    return baseline


def _compute_log_silence(counts: Mapping[Response, int], age: float) -> float:
    total = 0.0
    for (probability, responds_within), count in counts.items():
        if count:
            if age < responds_within:
                probability *= age / responds_within
            total += count * (log1p(-probability) if probability < 1 else LOG_ZERO)
    return total
