"""An `Evidence` grouped by sensor profile, so that equal alarms cost the same as one."""

from collections.abc import Container, Hashable
from math import inf

from edged.model.component import ComponentModel, SensorModel, SensorProfile
from edged.model.evidence import ALARM, Evidence, Observation
from edged.model.silence import QuietCounts


class EvidenceSummary:
    """The observations that `items` names are never grouped."""

    __slots__ = ("ages", "alarm_counts", "key", "observed_counts", "quiet", "ungrouped")

    def __init__(
        self, model: ComponentModel, evidence: Evidence, items: Container[str] = ()
    ) -> None:
        sensors, unknown = model.sensors, evidence.unknown
        alarm_counts: dict[SensorProfile, int] = {}
        observed_counts: dict[SensorProfile, int] = {}
        ungrouped: list[tuple[SensorModel, Observation]] = []
        ages: dict[str, float] = {}
        for name, observation in evidence.observations.items():
            sensor = sensors[name]
            profile = sensor.profile
            state, sounded, age = observation
            observed_counts[profile] = observed_counts.get(profile, 0) + (name not in unknown)
            if state != ALARM or sensor.columns:
                ungrouped.append((sensor, observation))
                continue
            if name in items or (sounded and profile.decay_terms):
                ungrouped.append((sensor, observation))
            elif profile not in alarm_counts:
                alarm_counts[profile] = 1
            else:
                alarm_counts[profile] += 1
                if age == inf:
                    continue  # its causes already have an age
            for cause in profile.causes:
                if age <= ages.get(cause, inf):
                    ages[cause] = age
        # The alarms whose factor does not depend on how long they have sounded.
        self.alarm_counts = alarm_counts
        # Every other observation.
        self.ungrouped = ungrouped
        # Has a key for each observed profile, in order. Sensors in `unknown` are not counted.
        self.observed_counts = observed_counts
        # For each cause that may have set off an alarm, the age of the newest such alarm.
        self.ages = ages
        self.quiet = QuietCounts(model, unknown, observed_counts)
        # Set if the evidence may recur. Durations and the joint of tracked causes seldom do.
        self.key = None if ungrouped or model.tracked else self.build_key(evidence)

    def build_key(self, evidence: Evidence) -> Hashable:
        """Return a key that is equal only for evidence that gives the same factor graph."""
        return (
            *self.alarm_counts.items(),
            *[(s if s.columns else s.profile, *entry) for s, entry in self.ungrouped],
            tuple(self.observed_counts.items()),
            tuple(self.ages.items()),
            tuple(evidence.prior_rows.items()),
            tuple(evidence.assumed.items()),
            evidence.unknown,
            evidence.previous and tuple(evidence.previous),
        )
