"""One alert's recorded history: the incidents labelled false, and the unexplained alarms."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from edged.analysis.intervals import merge_intervals, overlaps_any, widen_intervals
from edged.analysis.learning.guard import get_lookahead, get_lookback
from edged.analysis.learning.training_data import TrainingData
from edged.analysis.timeline import Timeline, TimelineReplayer
from edged.config.schema import Home
from edged.engine.component import MIN_EXPLAINING_PRIOR
from edged.model.component import AlertModel

# These bound the replay time. The latest incidents are used.
MAX_INCIDENT_COUNT = 30
MAX_REPLAY_COUNT = 120


class Burst(NamedTuple):
    """Alarms that no common harmless cause explains, separated by less than the lookback."""

    start: float
    end: float
    sensors: tuple[str, ...]  # in the order of their first alarms
    first_alarm_times: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class FalseIncident:
    burst: Burst
    opened_at: float
    timeline: Timeline

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensors that had tripped when the incident opened."""
        pairs = zip(self.burst.sensors, self.burst.first_alarm_times, strict=True)
        return tuple(name for name, time in pairs if time <= self.opened_at)


class AlertHistory:
    def __init__(self, training: TrainingData, alert: AlertModel) -> None:
        self.training, self.alert, self.home = training, alert, training.original
        self._replayer = TimelineReplayer(self.home, alert.name)
        self._lookback = get_lookback(self.home, alert)

    @cached_property
    def bursts(self) -> list[Burst]:
        """The bursts that are not labelled real, in time order."""
        sensors = [
            n for n, s in self.home.sensors.items() if n in self.alert.sensors and not s.states
        ]
        alarms = sorted(
            (start, end, name)
            for name in sensors
            for start, end in self._get_unexplained_alarms(name)
        )
        spans = merge_intervals([alarm[:2] for alarm in alarms], self._lookback)
        first_times: list[dict[str, float]] = [{} for _ in spans]
        indices = np.searchsorted(spans[:, 0], [alarm[0] for alarm in alarms], "right") - 1
        for index, (start, _, name) in zip(indices.tolist(), alarms, strict=True):
            first_times[index].setdefault(name, start)
        is_real = overlaps_any(self.training.ground_truth.get_episodes(self.alert.name), *spans.T)
        return [
            Burst(start, end, tuple(times), tuple(times.values()))
            for (start, end), times, real in zip(spans.tolist(), first_times, is_real, strict=True)
            if not real
        ]

    def _get_unexplained_alarms(self, sensor: str) -> list[list[float]]:
        """Return the alarms for which the event was possible and no harmless cause likely."""
        history, terms = self.training.history, self.alert.event.terms
        model, alarms = history.recorder.model, history.get_alarm_intervals(sensor)
        is_kept = np.ones(len(alarms), dtype=bool)
        for name in model.sensors[sensor].causes:
            cause = model.causes[name]
            rows = history.recorder.get_prior_rows(name).sample(alarms[:, 0])
            priors = np.array([prior[1] for prior in cause.priors])[rows]
            if name in terms and len(terms) == 1 and not cause.spec.given:
                is_kept &= priors > 0
            elif name not in terms and not model.sensors[sensor].traits.is_safety_critical:
                is_kept &= (priors < MIN_EXPLAINING_PRIOR) | self._is_labelled_false(alarms)
        return list(alarms[is_kept].tolist())

    def _is_labelled_false(self, intervals: np.ndarray) -> np.ndarray:
        # A typed time is rounded to a minute.
        labelled = widen_intervals(self.training.get_false_intervals(self.alert.name), 60.0, 60.0)
        return overlaps_any(labelled, intervals[:, 0], intervals[:, 1])

    def split_bursts(self) -> tuple[list[Burst], list[Burst]]:
        """Return the bursts that are labelled false, and those that have no label."""
        spans = np.array([burst[:2] for burst in self.bursts]).reshape(-1, 2)
        spans[:, 1] += self.alert.rule.confirm
        pairs = list(zip(self.bursts, self._is_labelled_false(spans).tolist(), strict=True))
        return [b for b, is_false in pairs if is_false], [
            b for b, is_false in pairs if not is_false
        ]

    def find_false_incidents(self) -> list[FalseIncident]:
        """Return the latest bursts labelled false on which the home still alerts, oldest first."""
        bursts = reversed(self.split_bursts()[0][-MAX_REPLAY_COUNT:])
        timelines = ((burst, self.build_timeline(burst)) for burst in bursts)
        incidents = (
            FalseIncident(burst, opened_at, timeline)
            for burst, timeline in timelines
            if (opened_at := self._replayer.find_opening_time(timeline)) < inf
        )
        return list(islice(incidents, MAX_INCIDENT_COUNT))[::-1]

    def build_timeline(self, burst: Burst) -> Timeline:
        start, end = burst.start - self.home.window, burst.end + get_lookahead(self.alert)
        return self.training.values.build_timeline(self._replayer.home.sensors, start, end)

    def find_stopped(self, home: Home, incidents: list[FalseIncident]) -> list[FalseIncident]:
        """Return those of `incidents` that `home` would not have opened."""
        replayer = TimelineReplayer(home, self.alert.name)
        return [entry for entry in incidents if replayer.find_opening_time(entry.timeline) == inf]

    def has_new_incident(self, home: Home) -> bool:
        """Return whether `home` alerts on a recent burst on which the original does not."""
        replayer = TimelineReplayer(home, self.alert.name)
        return any(
            replayer.find_opening_time(timeline) < inf == self._replayer.find_opening_time(timeline)
            for timeline in map(self.build_timeline, self.bursts[-MAX_INCIDENT_COUNT:])
        )
