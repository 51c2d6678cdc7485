"""A history in equal slices of time: each sensor's evidence and each cause's prior, by slice."""

from collections.abc import Collection, Sequence
from math import floor
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import FloatArray, IntArray
from edged.analysis.recorder import UNKNOWN, HistoryRecorder
from edged.config.schema import Home
from edged.engine.messages import Message

# (first slice, value) pairs. The value is a sensor's state, or a cause's prior row.
Changes = list[tuple[int, int | None]]


class ResampledHistory(NamedTuple):
    length: float  # of a slice, in seconds
    slice_count: int
    evidence_changes: dict[str, Changes]  # by sensor
    prior_row_changes: dict[str, Changes]  # by cause


class HistoryResampler:
    """Call `feed` with each message, and then `finish` for the result under each of `homes`.

    A step has the evidence that the engine has at its end, so an alarm lasts for its `hold`. A
    window has an alarm if the sensor was in alarm at any time in it. The sensors are unlinked from
    their causes, so that the evidence does not depend on the models being compared: neither
    `grace` nor `resolve` ends a finding.
    """

    def __init__(
        self,
        homes: Sequence[Home],
        sensors: Collection[str],
        length: float,
        is_stepped: bool,
        start: float,
    ) -> None:
        self.length, self._slice_count = length, 0
        self._start = self._last_time = start
        self._recorders: list[HistoryRecorder] = []
        unlinked: dict[str, object] = {"detects": {}, "given": (), "table": (), "false_alarm": None}
        # By home: the recorders of its sensors and of its priors.
        self._sources: list[tuple[HistoryRecorder, HistoryRecorder | None]] = []
        for home in homes:
            sensor_specs = {}
            for name in sensors:
                sensor = home.sensors[name]
                hold = sensor.hold if is_stepped else length
                update = unlinked | {"hold": home.window if hold is None else hold}
                sensor_specs[name] = sensor.model_copy(update=update)
            causes = {name: cause for name, cause in home.causes.items() if cause.when}
            sensor_recorder = self._get_recorder(home, sensors=sensor_specs, causes={}, context={})
            prior_recorder = self._get_recorder(home, sensors={}, causes=causes) if causes else None
            self._sources.append((sensor_recorder, prior_recorder))

    def _get_recorder(self, home: Home, **sections: object) -> HistoryRecorder:
        """Return a recorder of `home` with `sections` replaced. Equal homes share one."""
        home = home.model_copy(update={"name": "compared", "alerts": {}, **sections})
        for recorder in self._recorders:
            if recorder.model.home == home:
                return recorder
        self._recorders.append(HistoryRecorder(home, self._start, inference=False))
        return self._recorders[-1]

    def feed(self, message: Message) -> None:
        self._last_time = message.time
        for recorder in self._recorders:
            recorder.feed(message)

    def finish(self) -> list[ResampledHistory]:
        self._slice_count = floor((self._last_time - self._start) / self.length) + 1
        for recorder in self._recorders:
            recorder.advance_to(self._start + self._slice_count * self.length)
        return [
            ResampledHistory(
                self.length,
                self._slice_count,
                self._resample_evidence(sensors),
                self._resample_prior_rows(priors) if priors else {},
            )
            for sensors, priors in self._sources
        ]

    def _resample_evidence(self, recorder: HistoryRecorder) -> dict[str, Changes]:
        changes = {}
        for name in recorder.model.sensors:
            evidence = recorder.get_evidence(name)
            slices = self._find_slices_near(evidence.times)
            changes[name] = _list_changes(slices, evidence.sample(self._get_ends(slices)))
        return changes

    def _resample_prior_rows(self, recorder: HistoryRecorder) -> dict[str, Changes]:
        changes, grace = {}, recorder.model.home.grace
        for name in recorder.model.causes:
            times = recorder.get_prior_rows(name).times
            slices = self._find_slices_near(np.r_[times, times + grace])
            starts = self._start + slices * self.length - grace
            rows = recorder.compute_highest_prior_rows(name, starts, self._get_ends(slices))
            changes[name] = _list_changes(slices, rows)
        return changes

    def _find_slices_near(self, times: FloatArray) -> IntArray:
        """Return slice 0, and the slice of each of `times` with its two neighbours."""
        slices = ((times - self._start) // self.length).astype(int)
        return np.unique(np.r_[0, slices - 1, slices, slices + 1].clip(0, self._slice_count - 1))

    def _get_ends(self, slices: IntArray) -> FloatArray:
        """Return the last instant of each slice."""
        return np.asarray(np.nextafter(self._start + (slices + 1) * self.length, -np.inf))


def _list_changes(slices: IntArray, values: IntArray) -> Changes:
    is_change = np.r_[True, np.diff(values) != 0]
    pairs = zip(slices[is_change].tolist(), values[is_change].tolist(), strict=True)
    return [(index, None if value == UNKNOWN else value) for index, value in pairs]
