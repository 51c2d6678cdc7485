"""Fits the rates, durations and detection probabilities of a noisy-OR network as config changes."""

from collections.abc import Iterator, Sequence
from math import exp, log

import numpy as np

from edged.analysis.learning.em import EmFitter, LogitParameters, NoisyOrParameters
from edged.analysis.learning.odds import Z_95, format_every, round_probability, sigmoid
from edged.analysis.learning.pending_changes import ConfigChange
from edged.analysis.learning.training_data import TrainingData, get_window_probability, is_unlinked
from edged.analysis.learning.windows import PRESENT, WindowDataset, has_duration_evidence
from edged.config.network import get_detected_causes
from edged.config.schema import Home, Rate
from edged.config.validation import MIN_PRIOR_WITH_MEMORY
from edged.config.validation_errors import KeyPath
from edged.config.values import HOUR, format_duration

# Standard deviations of the priors, in log odds. A guessed rate is often wrong by a factor of 10.
RATE_DEVIATION = 2.0
DETECTS_DEVIATION = 1.3
DEFAULT_FALSE_ALARM_DEVIATION = 4.0
DEFAULT_FALSE_ALARM_PROBABILITY = 1e-5
# Mean and deviation: labels are assumed nearly complete unless the alarms show otherwise.
COVERAGE_PRIOR = (0.98, 1.5)
MIN_LOG_CHANGE = 0.03
MIN_OCCURRENCE_COUNT = 0.5  # observed or expected


class ParameterEstimator:
    def __init__(
        self,
        training: TrainingData,
        home: Home,
        causes: Sequence[str],
        sensors: Sequence[str],
        windows: WindowDataset,
    ) -> None:
        self.training, self.home, self.causes, self.sensors = training, home, causes, sensors
        self.rates: list[tuple[KeyPath, str, Rate]] = []
        for name in causes:
            self.rates.append((("causes", name), name, home.causes[name]))
            for index, when in enumerate(home.causes[name].when):
                self.rates.append((("causes", name, "when", index), name, when))
        # A cause of None is the sensor's false alarm.
        self.links: list[tuple[str, str | None]] = [
            (sensor, cause)
            for sensor in sensors
            for cause in (*get_detected_causes(home.sensors[sensor]), None)
        ]
        self.fit = EmFitter(self._build_network(windows), windows)

    def _build_network(self, windows: WindowDataset) -> NoisyOrParameters:
        home, fixed_causes = self.home, self.training.fixed_causes
        column = {name: index for index, name in enumerate([*self.causes, None])}
        row = {name: index for index, name in enumerate(self.sensors)}
        rates = [(get_window_probability(rate, home), name) for _, name, rate in self.rates]
        link_cause = np.array([column[cause] for _, cause in self.links], dtype=int)
        link_sensor = np.array([row[sensor] for sensor, _ in self.links], dtype=int)
        alarm_weights = windows.weight[windows.alarm_window]
        mean_duration = 1 + float(
            windows.alarm_duration @ alarm_weights / max(alarm_weights.sum(), 1)
        )
        lasts = [
            home.causes[name].lasts or (10 * HOUR if name in fixed_causes else mean_duration)
            for name in self.causes
        ]
        false_alarms = [home.sensors[name].false_alarm for name in self.sensors]
        return NoisyOrParameters(
            LogitParameters.from_priors(
                [
                    (
                        probability,
                        RATE_DEVIATION * (0 < probability < 1 and name not in fixed_causes),
                    )
                    for probability, name in rates
                ]
            ),
            LogitParameters.from_priors([self._get_coverage_prior(name) for name in self.causes]),
            LogitParameters.from_priors([self._get_link_prior(*link) for link in self.links]),
            link_cause,
            link_sensor,
            link_duration_index=np.where(
                link_cause < len(self.causes), link_cause, link_cause + link_sensor
            ),
            lasts=np.array(
                lasts + [(rate and rate.lasts) or mean_duration for rate in false_alarms]
            ),
            timed=np.array(
                [has_duration_evidence(home, home.sensors[name]) for name in self.sensors], bool
            ),
        )

    def _get_coverage_prior(self, cause: str) -> tuple[float, float]:
        if not self.training.is_labelled(cause):
            return 0.0, 0.0
        if any(cause in sensor.detects for sensor in self.training.original.sensors.values()):
            return COVERAGE_PRIOR
        return 1.0, 0.0  # no sensor detects it, so the labels are the only evidence

    def _get_link_prior(self, sensor: str, cause: str | None) -> tuple[float, float]:
        spec = self.home.sensors[sensor]
        if cause is None:
            if probability := get_window_probability(spec.false_alarm, self.home):
                return min(probability, 0.99), RATE_DEVIATION
            return DEFAULT_FALSE_ALARM_PROBABILITY, DEFAULT_FALSE_ALARM_DEVIATION
        if cause in self.training.fixed_causes:
            return spec.detects[cause], 0.0
        was_unlinked = is_unlinked(self.training.original.sensors[sensor])
        return min(spec.detects[cause], 0.99), RATE_DEVIATION if was_unlinked else DETECTS_DEVIATION

    def generate_changes(self) -> Iterator[ConfigChange]:
        rate_errors, link_errors, duration_errors = self.fit.compute_standard_errors()
        yield from self._generate_rate_changes(rate_errors.tolist())
        yield from self._generate_link_changes(link_errors.tolist())
        yield from self._generate_duration_changes(duration_errors.tolist())

    def _generate_rate_changes(self, errors: list[float]) -> Iterator[ConfigChange]:
        fit, probabilities = self.fit, self.fit.network.rates
        label_weights = (fit.windows.labels == PRESENT) * fit.windows.weight[:, None]
        labelled = np.bincount(
            fit.windows.prior_rows.ravel(), label_weights.ravel(), len(self.rates)
        )
        for index, (path, _, rate) in enumerate(self.rates):
            occurrences, windows = fit.occurrences[index], fit.exposure[index]
            if _has_changed(probabilities, index, occurrences, windows):
                basis = (
                    f"present in {_format_count(occurrences)} of {windows:,.0f} windows, "
                    f"{labelled[index]:,.0f} labelled"
                )
                yield self._build_rate_change(
                    path, rate, probabilities.value[index], errors[index], basis
                )

    def _generate_link_changes(self, errors: list[float]) -> Iterator[ConfigChange]:
        fit, probabilities = self.fit, self.fit.network.links
        for index, (sensor, cause) in enumerate(self.links):
            hits, trials, value = fit.hits[index], fit.trials[index], probabilities.value[index]
            is_new = is_unlinked(self.training.original.sensors[sensor])
            if is_unlinked(self.home.sensors[sensor]):
                continue
            original = self.home.sensors[sensor].false_alarm
            if not (is_new or _has_changed(probabilities, index, hits, trials)):
                continue
            if cause is not None:
                basis = (
                    f"triggered in {_format_count(hits)} of {_format_count(trials)} "
                    f"windows with {cause}"
                )
                low, best, high = map(round_probability, _compute_interval(value, errors[index]))
                yield ConfigChange(("sensors", sensor, "detects", cause), best, basis, (low, high))
            elif original or is_new or hits >= MIN_OCCURRENCE_COUNT:
                basis = f"{_format_count(hits)} unexplained alarms in {trials:,.0f} windows"
                path = ("sensors", sensor, "false_alarm")
                yield self._build_rate_change(path, original, value, errors[index], basis)

    def _build_rate_change(
        self, path: KeyPath, original: Rate | None, value: float, error: float, basis: str
    ) -> ConfigChange:
        probabilities = _compute_interval(value, error)
        if path[0] == "causes" and self.home.causes[str(path[1])].memory:
            probabilities = [
                max(probability, 1.01 * MIN_PRIOR_WITH_MEMORY) for probability in probabilities
            ]
        if original and original.every is None:
            low, best, high = map(round_probability, probabilities)
            return ConfigChange((*path, "prior"), best, basis, (low, high))
        longest, every, shortest = (
            format_every(bound, self.home.window) for bound in probabilities
        )
        return ConfigChange((*path, "every"), every, basis, (shortest, longest))

    def _generate_duration_changes(self, errors: list[float]) -> Iterator[ConfigChange]:
        """Change only an existing `lasts`, since its absence means that an alarm does not end."""
        home, fit = self.home, self.fit
        durations: list[tuple[KeyPath, float | None]] = [
            (
                ("causes", name),
                None if name in self.training.fixed_causes else home.causes[name].lasts,
            )
            for name in self.causes
        ]
        for name in self.sensors:
            false_alarm = home.sensors[name].false_alarm
            durations.append(
                (("sensors", name, "false_alarm"), false_alarm.lasts if false_alarm else None)
            )
        for index, (path, original) in enumerate(durations):
            mean, alarms = fit.network.lasts[index], fit.timed_alarms[index]
            if original and alarms >= 1 and abs(log(mean / original)) >= MIN_LOG_CHANGE:
                factor = exp(Z_95 * errors[index])
                interval = format_duration(mean / factor), format_duration(mean * factor)
                basis = f"the lengths of {_format_count(alarms)} alarms"
                yield ConfigChange((*path, "lasts"), format_duration(mean), basis, interval)


def _has_changed(probabilities: LogitParameters, index: int, hits: float, trials: float) -> bool:
    mean = probabilities.mean[index]
    informed = max(hits, trials * float(sigmoid(mean))) >= MIN_OCCURRENCE_COUNT
    return informed and bool(abs(probabilities.value[index] - mean) >= MIN_LOG_CHANGE)


def _compute_interval(value: float, error: float) -> list[float]:
    return [float(sigmoid(value + side * Z_95 * error)) for side in (-1, 0, 1)]


def _format_count(expected: float) -> str:
    return f"{expected:,.0f}" if expected >= 10 else f"{round(expected, 1):g}"
