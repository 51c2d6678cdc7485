"""The floor under the model: rules that open an incident on a pattern of alarms alone.

A rule collects the alarms of its sensors while its `if` holds. It is met once those of the last
`within` add up to its `for`, `trips` and `distinct`, and it is due `confirm` later.
"""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from edged.engine.readings import AlarmSpan, Change
from edged.engine.records import BackstopRecord
from edged.engine.sensor import SensorState
from edged.model.component import BackstopModel, matches_conditions

# Beyond this, the two oldest alarms are merged into one of their total duration.
MAX_ALARM_COUNT = 64
MIN_CHECK_INTERVAL_SECONDS = 0.1
TIME_TOLERANCE_SECONDS = 1e-6
# A radio sender transmits each trip several times. A later repeat is a new trip. This is a guess.
MIN_REPEATED_TRIP_INTERVAL_SECONDS = 15.0


class CountedAlarm(NamedTuple):
    start: float
    end: float
    sensor: str


class Backstop:
    def __init__(self, model: BackstopModel) -> None:
        self.model = model
        self.rule = model.rule
        self.is_enabled = not model.rule.conditions
        self.met_at: float | None = None
        self._enabled_at = -inf
        self._starts: dict[str, float] = {}  # of the alarms that still last, by sensor
        self._ended: list[CountedAlarm] = []
        # The event time of an alarm that `evaluate` has not yet seen.
        self._unseen_time: float | None = None

    @property
    def due_at(self) -> float:
        return inf if self.met_at is None else self.met_at + self.rule.confirm

    def start(
        self, context: Mapping[str, str | None], findings: Mapping[str, SensorState], now: float
    ) -> None:
        """Bring a new or restored rule in line with the present context and alarms."""
        self.is_enabled = matches_conditions(self.rule.conditions, context)
        if not self.is_enabled:
            self._reset_unless_met(context, now)
        elif self.rule.conditions and self._enabled_at == -inf:
            self._enabled_at = now
        self._add_sounding(findings)

    def apply_context(
        self, context: Mapping[str, str | None], findings: Mapping[str, SensorState], now: float
    ) -> bool:
        """Return whether the rule's record changed."""
        is_enabled = matches_conditions(self.rule.conditions, context)
        if is_enabled == self.is_enabled and (is_enabled or self.met_at is None):
            return False
        self.is_enabled = is_enabled
        self._reset_unless_met(context, now)
        self._enabled_at = now
        self._add_sounding(findings)
        return True

    def is_met_in(self, context: Mapping[str, str | None]) -> bool:
        """Whether the rule is met and no known value in `context` contradicts its `if`."""
        return self.met_at is not None and all(
            context.get(name) in (None, *values) for name, values in self.rule.conditions.items()
        )

    def _reset_unless_met(self, context: Mapping[str, str | None], now: float) -> None:
        """A context that becomes unknown is no disarm, so it does not cancel a `confirm`."""
        if not self.is_met_in(context):
            self.reset()
        for name, start in self._starts.items():
            self._add_ended(CountedAlarm(start, max(start, now), name))
        self._starts = {}

    def _add_sounding(self, findings: Mapping[str, SensorState]) -> None:
        """Count the alarms that were already sounding when the rule began to apply."""
        for name, sensor in findings.items():
            finding = sensor.finding
            is_counted = finding and finding.is_sounding and sensor.alarm.is_countable
            if finding and is_counted and name not in self._starts:
                start = finding.changed_at - finding.sounded_before
                self.add_change(sensor, Change(span=AlarmSpan(start, inf)), start)

    def add_change(
        self, sensor: SensorState, change: Change, now: float, is_exempt: bool = False
    ) -> bool:
        """Return whether `change` concerned the rule. With `is_exempt`, no new alarm counts."""
        name = sensor.name
        if not (self.is_enabled and name in self.model.sensors):
            return False
        if self.rule.signal == "tamper":
            event_time = change.tamper_time
            span = None if event_time is None else AlarmSpan(now, inf)
            is_active = sensor.is_tampered
        elif is_exempt and not self.rule.triggered and name not in self._starts:
            return False
        elif change.is_repeat:
            return self._add_repeat(name, now)
        else:
            event_time, span, is_active = change.trip_time, change.span, sensor.is_sounding
        if span is None:
            if is_active or name not in self._starts:
                return False
            span = AlarmSpan(self._starts[name], now)
        else:
            self._unseen_time = now if event_time is None else event_time
        start = max(span.start, self._enabled_at)
        if span.end == inf:
            self._starts[name] = start
        else:
            self._starts.pop(name, None)
            self._add_ended(CountedAlarm(start, max(start, span.end), name))
        return True

    def _add_repeat(self, sensor: str, now: float) -> bool:
        """Count a repeat of a lasting alarm as a further trip, and return whether it counted."""
        starts = (alarm.start for alarm in self._ended if alarm.sensor == sensor)
        if now - max((self._starts.get(sensor, now), *starts)) < MIN_REPEATED_TRIP_INTERVAL_SECONDS:
            return False
        self._add_ended(CountedAlarm(now, now, sensor))
        self._unseen_time = now
        return True

    def _add_ended(self, alarm: CountedAlarm) -> None:
        cutoff = alarm.end - self.rule.within
        ended = self._ended = [old for old in self._ended if old.end > cutoff]
        ended.append(alarm)
        if len(ended) > MAX_ALARM_COUNT:
            first, second = ended.pop(0), ended[0]
            gap = max(0.0, second.start - first.end)
            ended[0] = second._replace(start=min(first.start + gap, second.start))

    def evaluate(
        self, findings: Mapping[str, SensorState], is_triggered: bool, per_sensor: bool, now: float
    ) -> bool:
        """Update `met_at`, and return whether it changed. `per_sensor` serves a walk test."""
        unseen_time, self._unseen_time = self._unseen_time, None
        rule, previous = self.rule, self.met_at
        if rule.triggered and not is_triggered:
            self.met_at = None
        elif previous is None and self.is_enabled:
            has_activity = unseen_time is not None or bool(self._starts)
            if rule.triggered:
                has_activity = not self.model.sensors.isdisjoint(findings)
            if has_activity and self._is_met(now, per_sensor):
                is_instant = not (rule.duration or rule.triggered)
                self.met_at = unseen_time if is_instant and unseen_time is not None else now
        return self.met_at != previous

    def _is_met(self, now: float, per_sensor: bool) -> bool:
        rule, alarms = self.rule, self._get_recent(now)
        if len(alarms) < rule.trips:
            return False
        if rule.distinct > 1 and len({sensor for _, _, sensor in alarms}) < rule.distinct:
            return False
        duration = rule.duration
        return not duration or _measure(alarms, per_sensor) >= duration - TIME_TOLERANCE_SECONDS

    def _get_recent(self, now: float) -> list[CountedAlarm]:
        within, alarms = self.rule.within, self._ended.copy()
        # An alarm from a backlog may have ended long before it was received.
        cutoff = (alarms[-1].end if alarms and not self._starts else now) - within
        for name, start in self._starts.items():
            alarms.append(CountedAlarm(start, max(start, now), name))
        if not alarms or min(alarms).start >= cutoff:
            return alarms
        return [
            alarm if alarm.start >= cutoff else CountedAlarm(cutoff, alarm.end, alarm.sensor)
            for alarm in alarms
            if alarm.end >= cutoff
        ]

    def get_sounded(self, now: float) -> float:
        return _measure(self._get_recent(now), per_sensor=False)

    def iterate_sensors(self, now: float) -> Iterator[str]:
        """Yield the names of the sensors whose alarms the rule counts."""
        return iter(dict.fromkeys(alarm.sensor for alarm in self._get_recent(now)))

    def has_lasting_alarm(self) -> bool:
        return bool(self._starts)

    def get_deadline(self, per_sensor: bool, now: float) -> float:
        if self.met_at is not None:
            return self.due_at
        if not (self._starts and self.rule.duration):
            return inf
        remaining = self.rule.duration - _measure(self._get_recent(now), per_sensor)
        return now + max(remaining, MIN_CHECK_INTERVAL_SECONDS) if remaining > 0 else inf

    def get_due_estimate(self, now: float) -> float:
        """Return when the rule will be due if the present alarms last, or infinity."""
        deadline = self.get_deadline(False, now)
        return deadline if self.met_at is not None else deadline + self.rule.confirm

    def exclude_sensor(self, sensor: str) -> None:
        self._starts.pop(sensor, None)
        self._ended = [alarm for alarm in self._ended if alarm.sensor != sensor]
        if not (self._starts or self._ended):
            self.met_at = None

    def forget_ended(self) -> None:
        self._ended = []

    def reset(self) -> None:
        self.met_at = self._unseen_time = None
        self._starts, self._ended = {}, []

    def to_record(self) -> BackstopRecord:
        return {
            "met_at": self.met_at,
            "enabled_at": None if self._enabled_at == -inf else self._enabled_at,
            "starts": dict(self._starts),
            "ended": list(self._ended),
        }

    def restore(self, record: BackstopRecord, sensors: Mapping[str, SensorState]) -> None:
        """Alarms of sensors that the home has lost, or now reads in another way, are dropped."""
        self.met_at = record["met_at"]
        self._enabled_at = -inf if record["enabled_at"] is None else record["enabled_at"]
        members = {name for name in self.model.sensors if sensors[name].is_restored}
        self._starts = {name: start for name, start in record["starts"].items() if name in members}
        self._ended = [CountedAlarm(*alarm) for alarm in record["ended"] if alarm[2] in members]
        if not (self._starts or self._ended):
            self.met_at = None


def _measure(alarms: list[CountedAlarm], per_sensor: bool) -> float:
    """Return the time in which any of `alarms` lasted, or the longest such time of one sensor."""
    if per_sensor:
        sensors = {alarm.sensor for alarm in alarms}
        groups = ([alarm for alarm in alarms if alarm.sensor == name] for name in sensors)
        return max((_measure(group, per_sensor=False) for group in groups), default=0.0)
    total, covered_until = 0.0, -inf
    for start, end, _ in sorted(alarms):
        if end > covered_until:
            total += end - (start if start > covered_until else covered_until)
            covered_until = end
    return total
