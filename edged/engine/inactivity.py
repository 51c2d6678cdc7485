"""`kind: inactivity`: a sensor that is in alarm once its member sensors have seen no movement."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, time, timedelta, tzinfo
from math import inf
from typing import Protocol, cast

from edged.config.panel_modes import AWAY_MODES
from edged.config.values import HOUR, MINUTE, OFF, ON
from edged.engine.alarm_tracker import AlarmTracker
from edged.engine.panel import PanelState
from edged.engine.readings import PERSISTENT_CHANGE, TRANSIENT_CHANGE, Change, Reading
from edged.engine.records import InactivityRecord, SensorRecord
from edged.engine.sensor import SensorState
from edged.model.component import SensorModel

# Both are guesses. A longer alarm is a stuck sensor, or a presence sensor and a still person.
MAX_CONTINUOUS_MOVEMENT_SECONDS = HOUR
# After a time in which movement could not be seen, the alarm waits as long, up to this.
MAX_RECOVERY_SECONDS = 30 * MINUTE


class HomeView(Protocol):
    @property
    def sensors(self) -> Mapping[str, SensorState]: ...

    panel: PanelState | None
    is_backlog: bool
    wall_offset: float
    time: float


def _is_blind(sensor: SensorState) -> bool:
    is_faulty = sensor.is_bypassed or sensor.is_removed or sensor.is_broken or sensor.error
    return sensor.value is None or not sensor.is_online or bool(is_faulty)


class InactivitySensor(SensorState):
    """While every member is blind, or edged is not receiving, it is overdue instead of in alarm."""

    def __init__(self, model: SensorModel, now: float, home: HomeView, zone: tzinfo | None) -> None:
        super().__init__(model, now)
        # Here `for` is the time without movement, so the alarm itself counts at once.
        self.alarm = AlarmTracker(replace(model, spec=model.spec.model_copy(update={"delay": 0.0})))
        self.value, self.has_reported = OFF, True
        self.idle_since = now
        self.last_member: str | None = None  # whose movement `idle_since` is, if any's
        self.is_overdue_unseen = False
        self._home = home
        self._zone = zone
        self._movement_starts: dict[str, float] = {}  # of the members that are still in alarm
        self._blind_since: float | None = None
        self._recovers_at = now
        self._is_away = self._is_hypothetical = False

    @property
    def members(self) -> list[SensorState]:
        """An analysis may run a part of the home that lacks some of them."""
        sensors = self._home.sensors
        return [sensors[name] for name in self.model.spec.sensors if name in sensors]

    def find_blind_members(self) -> list[SensorState]:
        return [member for member in self.members if _is_blind(member)]

    def observe_member(self, member: SensorState, change: Change, now: float) -> Change | None:
        """Take in `change`, which an operation on `member` returned."""
        has_changed = False
        if member.value != ON and member.name in self._movement_starts:
            end = min(now, self._movement_starts.pop(member.name) + MAX_CONTINUOUS_MOVEMENT_SECONDS)
            if has_changed := end > self.idle_since:
                self.idle_since, self.last_member = end, member.name
        if not _is_movement(member, change) or self._is_hypothetical:
            return self.observe_home(now) or (PERSISTENT_CHANGE if has_changed else None)
        if member.value == ON and not member.traits.is_edge_triggered:
            self._movement_starts[member.name] = now
        self.idle_since, self.last_member, self.is_overdue_unseen = now, member.name, False
        self.observe_home(now)
        return self._set_alarm(OFF, now)

    def observe_home(self, now: float) -> Change | None:
        """Take in the panel's mode, and whether movement can be seen."""
        home, before = self._home, (self._is_away, self._blind_since)
        is_away = home.panel is not None and home.panel.current in AWAY_MODES
        if is_away != self._is_away and self.value != ON:
            self._restart(now)
        self._is_away = is_away
        if home.is_backlog or all(map(_is_blind, self.members)):
            self._blind_since = now if self._blind_since is None else self._blind_since
        elif self._blind_since is not None:
            recovery = min(now - self._blind_since, MAX_RECOVERY_SECONDS)
            self._recovers_at = max(self._recovers_at, now + recovery)
            self._blind_since, self.is_overdue_unseen = None, False
        return None if before == (self._is_away, self._blind_since) else PERSISTENT_CHANGE

    def advance(self, now: float, may_declare_fault: bool = True) -> Change:
        if now < self._get_due_time():
            return super().advance(now, may_declare_fault)
        if self._blind_since is None:
            return self._set_alarm(ON, now)
        self.is_overdue_unseen = True
        return TRANSIENT_CHANGE

    def get_deadline(self, now: float) -> float:
        return min(super().get_deadline(now), self._get_due_time())

    def reset(self) -> Change:
        """After `resolve`, the time without movement starts again."""
        self._restart(max(self.idle_since, self._home.time))
        self.value = OFF
        self.alarm.clear_alarm(Reading(OFF, self.idle_since, self.idle_since), self.idle_since)
        return super().reset()

    def set_hypothetical_value(self, value: str | None, now: float) -> Change:
        self._is_hypothetical = value is not None
        return super().set_hypothetical_value(value, now)

    def _restart(self, now: float) -> None:
        self.idle_since, self.last_member, self.is_overdue_unseen = now, None, False

    def _set_alarm(self, value: str, now: float) -> Change:
        return self.apply_reading(Reading(value, now, now), now) or PERSISTENT_CHANGE

    def _get_due_time(self) -> float:
        if self.value == ON or self._is_away or self._is_hypothetical or self.is_overdue_unseen:
            return inf
        spec = self.model.spec
        ends = (start + MAX_CONTINUOUS_MOVEMENT_SECONDS for start in self._movement_starts.values())
        idle_since = max([self.idle_since, *ends])
        if not spec.between:
            return max(idle_since + spec.delay, self._recovers_at)
        for start, end in self._iterate_intervals(idle_since):
            # An interval that a daylight-saving change shortens is still long enough as a whole.
            required = min(spec.delay or inf, end - start)
            if start < end and (due_time := max(start, idle_since) + required) <= end + 1e-6:
                return max(due_time, self._recovers_at)
        return inf

    def _iterate_intervals(self, first_time: float) -> Iterator[tuple[float, float]]:
        """Yield each (start, end) of `between`, for two weeks from the day before `first_time`."""
        spec, offset = self.model.spec, self._home.wall_offset
        start, end = spec.between
        first_date = datetime.fromtimestamp(first_time + offset, self._zone).date()
        for day in range(-1, 15):
            midnight = datetime.combine(first_date + timedelta(day), time(), self._zone)
            if not spec.days or midnight.weekday() in spec.days:
                # Arithmetic on a datetime is in local time, so these follow daylight saving.
                yield (
                    (midnight + timedelta(0, start)).timestamp() - offset,
                    (midnight + timedelta(end < start, end)).timestamp() - offset,
                )

    def to_record(self) -> InactivityRecord:
        return {
            **super().to_record(),
            "idle_since": self.idle_since,
            "last_member": self.last_member,
            "movement_starts": dict(self._movement_starts),
            "blind_since": self._blind_since,
            "recovers_at": self._recovers_at,
            "away": self._is_away,
        }

    def restore(self, record: SensorRecord) -> None:
        if "idle_since" not in record:
            return  # it is that of another kind of sensor with the same name
        super().restore(record)
        saved = cast(InactivityRecord, record)
        members = self.model.spec.sensors
        self.idle_since, self._is_away = saved["idle_since"], saved["away"]
        self.last_member = saved["last_member"] if saved["last_member"] in members else None
        starts = saved["movement_starts"].items()
        self._movement_starts = {name: start for name, start in starts if name in members}
        self._blind_since, self._recovers_at = saved["blind_since"], saved["recovers_at"]


def _is_movement(member: SensorState, change: Change) -> bool:
    """A repeated value is not movement, and neither is the first report of a door's position."""
    if not change.is_new_value or member.is_bypassed or member.is_broken:
        return False
    if member.traits.is_edge_triggered or member.model.spec.states:
        return change.previous_value is not None
    return member.value == ON
