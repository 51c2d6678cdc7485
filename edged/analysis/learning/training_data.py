"""The history and labels to fit, and the events whose parameters learning must not change."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from edged.analysis.intervals import Intervals, merge_intervals
from edged.analysis.labels import GroundTruth
from edged.analysis.learning.sensor_history import SensorHistory
from edged.analysis.timeline import RecordedValues
from edged.config.kinds import get_traits
from edged.config.schema import PREVIOUS, Cause, Home, Rate, Sensor
from edged.config.values import HOUR, MINUTE

MIN_EXAMPLE_COUNT = 10


@dataclass
class TrainingData:
    original: Home
    history: SensorHistory
    ground_truth: GroundTruth
    # By cause: unlabelled intervals in which the original home may have alerted.
    ambiguous_intervals: dict[str, Intervals] = field(default_factory=dict)

    def __post_init__(self) -> None:
        home = self.original
        stack = [cause for alert in home.alerts for cause, _ in home.get_event_terms(alert)]
        events: set[str] = set()
        while stack:
            if (name := stack.pop().removeprefix(PREVIOUS)) not in events:
                events.add(name)
                stack += home.causes[name].given
        self.events = events  # the causes of the alerts, and their ancestors
        self.unlabelled_events = {name for name in events if not self.is_labelled(name)}
        self.preset_events = {name for name in events if home.preset and has_backstop(home, name)}
        rules = (spec for spec in home.sensors.values() if get_traits(spec.kind).is_rule)
        self.rule_events = {name for spec in rules for name in spec.detects}
        # The causes whose rate, duration and detection probabilities stay as written.
        self.fixed_causes = self.unlabelled_events | self.preset_events | self.rule_events
        self.fixed_causes |= {name for name, cause in home.causes.items() if cause.skips_backstop}
        # Events for which EM must not decide whether an unlabelled alert was real.
        self.protected_events = {
            name
            for name in events
            if len(self.ground_truth.get_present(name)) < MIN_EXAMPLE_COUNT
            or has_backstop(home, name)
        }

    def is_labelled(self, cause: str) -> bool:
        return len(self.ground_truth.get_present(cause)) > 0

    def is_preset_alert(self, alert: str) -> bool:
        return not self.preset_events.isdisjoint(dict(self.original.get_event_terms(alert)))

    @cached_property
    def values(self) -> RecordedValues:
        return RecordedValues(self.history.recorder)

    def get_false_intervals(self, alert: str) -> Intervals:
        """Return the intervals labelled `not` the event, or as one of its harmless causes."""
        home, ground_truth = self.original, self.ground_truth
        terms = dict(home.get_event_terms(alert))
        linked = (spec.detects for spec in home.sensors.values() if terms.keys() & spec.detects)
        harmless = {name for detects in linked for name in detects} - self.events
        labelled = (
            *map(ground_truth.get_absent, (alert, *terms)),
            *map(ground_truth.get_present, harmless),
        )
        return merge_intervals(np.vstack(labelled))

    def get_time_of_day(self, time: float) -> float:
        local = self._to_local_time(time)
        return local.hour * HOUR + local.minute * MINUTE + local.second

    def format_local_time(self, time: float) -> str:
        return f"{self._to_local_time(time):%Y-%m-%d %H:%M}"

    def _to_local_time(self, time: float) -> datetime:
        zone = self.original.timezone
        return datetime.fromtimestamp(time, ZoneInfo(zone) if zone else None)

    def get_ambiguous_intervals(self, cause: str) -> Intervals:
        return self.ambiguous_intervals.get(cause, merge_intervals([]))


def is_binary_root(cause: Cause) -> bool:
    """Return whether `cause` has two states and no parents."""
    return not (cause.states or cause.given)


def is_unlinked(sensor: Sensor) -> bool:
    """Return whether `sensor` has neither `detects` nor a `table`."""
    return not (sensor.detects or sensor.table)


def has_backstop(home: Home, cause: str) -> bool:
    return any(
        alert.backstop is not None and cause in dict(home.get_event_terms(name))
        for name, alert in home.alerts.items()
    )


def get_window_probability(rate: Rate | None, home: Home) -> float:
    """Return the probability per window of a binary cause or a false alarm."""
    probability = rate.compute_prior(home.window) if rate else 0.0
    assert isinstance(probability, float)
    return probability
