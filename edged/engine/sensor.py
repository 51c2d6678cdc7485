"""One sensor's state: its finding, the evidence that it gives, and its health."""

from dataclasses import replace
from math import exp, inf
from zlib import crc32

from pydantic_core import to_json

from edged.config.values import HOUR, OFF, ON, format_duration
from edged.engine.alarm_tracker import AlarmTracker
from edged.engine.decoder import NonValue
from edged.engine.device_signals import DeviceSignals
from edged.engine.events import SensorSnapshot
from edged.engine.fault_score import FAULT_CLEAR_LOG_THRESHOLD, FaultScore
from edged.engine.finding import Finding
from edged.engine.input_channel import InputChannel
from edged.engine.payloads import Condition, Status
from edged.engine.readings import PERSISTENT_CHANGE, Change, Reading
from edged.engine.records import SensorRecord
from edged.engine.wording import format_title
from edged.model.component import SensorModel
from edged.model.evidence import ALARM, QUIET

FAULT_REVIEW_INTERVAL_SECONDS = 600.0
MAX_SELF_TEST_SECONDS = 60.0  # a guess
# For a sensor with no `stale_after`. Most devices report at least daily, but this is a guess.
MAX_SECONDS_TO_FIRST_READING = 25 * HOUR
_NO_FAULT = FaultScore()
_SIGNAL_CONDITIONS: dict[str, tuple[Status, str]] = {
    "fault": ("fault", "it reports a fault"),
    "tamper": ("tamper", "it reports tampering"),
    "battery": ("low_battery", "its battery is low"),
    "battery_low": ("low_battery", "its battery is low"),
}


def _compute_fingerprint(model: SensorModel) -> int:
    """Hash the keys that give a reading its meaning. The hash is stored, so it must not change."""
    spec = model.spec
    source = sorted(spec.topic), spec.format, spec.field, spec.where, model.traits.is_edge_triggered
    rise = spec.rise and (spec.rise.by, spec.rise.within)
    test = sorted(spec.alarm_when), sorted(spec.clear_when), spec.above, spec.below, rise, spec.cuts
    return crc32(to_json([source, test]))


class SensorState(InputChannel):
    def __init__(self, model: SensorModel, now: float) -> None:
        super().__init__(f"sensor/{model.name}", model.name, model.spec, now)
        self.model = model
        self.traits = model.traits
        self.is_urgent = model.traits.is_safety_critical
        self.display_name = model.spec.name or format_title(model.name)
        self.alarm = AlarmTracker(model)
        self.alarm_text = ""  # the latest value that was an alarm, as the device sent it
        self.signals = DeviceSignals(model.spec)
        self.bypassed_until = -inf
        self.is_bypassed = False
        self.is_removed = False  # from its bridge
        self.is_restored = False
        self._has_live_alarm = False
        self.erratic_score = self.dead_score = _NO_FAULT
        self.is_broken = False
        self.fingerprint = _compute_fingerprint(model)
        self._self_test_ends_at: float | None = None  # when an alarm flagged as a test counts

    @property
    def finding(self) -> Finding | None:
        return self.alarm.finding

    @property
    def is_tampered(self) -> bool:
        return "tamper" in self.signals.active and not self.is_bypassed

    @property
    def location(self) -> str:
        room = self.model.spec.room
        return (
            format_title(room) if room and not self.traits.is_edge_triggered else self.display_name
        )

    @property
    def is_sounding(self) -> bool:
        finding = self.alarm.finding
        return finding is not None and finding.is_sounding

    @property
    def evidence_state(self) -> int | None:
        """The state that the model sees, or None if the sensor is no evidence."""
        if self.alarm.finding and (not self.is_broken or self.traits.is_safety_critical):
            return ALARM
        return self.reading_state

    @property
    def reading_state(self) -> int | None:
        """The state that the model would see if the sensor had no finding."""
        if self.is_broken or self.is_bypassed or self.value is None or not self.is_online:
            return None
        if states := self.model.spec.states:
            return states.index(self.value)
        return QUIET if self.value == OFF else None

    @property
    def reading_name(self) -> str:
        """What the sensor last reported, which may differ from its evidence state."""
        if self.value is None or self.model.spec.states:
            return self.value or "unknown"
        return "alarm" if self.value == ON else "clear"

    def get_conditions(self, now: float) -> dict[Condition, str]:
        """Return what is wrong with the sensor, the worst first, with a detail for each."""
        conditions: dict[Condition, str] = {}
        if self.is_bypassed:
            conditions["bypassed"] = f"bypassed for {format_duration(self.bypassed_until - now)}"
        if self.is_removed:
            conditions["removed"] = "it is no longer in its bridge's device list"
        status, detail = self.get_condition()
        if status not in ("ok", "unknown"):
            conditions[status] = detail
        if not self.has_reported and (self._is_stale or now >= self._get_first_reading_deadline()):
            conditions["never_received"] = "no reading yet"
        if self.is_broken:
            conditions["broken"] = self._describe_fault(now)
        if now >= self._get_stuck_time():
            conditions["stuck"] = (
                f"sounding for over {format_duration(self.traits.stuck_after or 0)}"
            )
        if active := self.signals.active:
            conditions.update(entry for name, entry in _SIGNAL_CONDITIONS.items() if name in active)
        return conditions

    def get_health(self, now: float) -> tuple[Status, str]:
        """Return the worst condition as a status."""
        for condition, detail in self.get_conditions(now).items():
            if condition == "removed":
                return "offline", detail
            if condition != "never_received":
                return condition, detail
        return self.get_condition()

    def get_snapshot(self, status: Status) -> SensorSnapshot:
        return SensorSnapshot(
            self.value,
            self.evidence_state,
            status,
            self.is_online,
            self.is_sounding,
            self.finding.changed_at if self.finding else None,
            self.reading_state,
        )

    def could_raise_alarm(self, reading: Reading) -> bool:
        if not isinstance(reading.value, str) or reading.value == self.value:
            return False
        return reading.value == ON or bool(self.model.columns)

    def is_retained_clear_of_live_alarm(self, reading: Reading) -> bool:
        """Whether `reading` may be a copy that the broker has kept from before the alarm."""
        is_undated_clear = reading.retained and reading.value == OFF and not reading.is_newer
        is_live = self._has_live_alarm and self.is_sounding
        return is_undated_clear and is_live and self.traits.is_safety_critical

    def apply_reading(self, reading: Reading, now: float) -> Change | None:
        change = self._apply_value(reading, now)
        for name, is_active in reading.signals:
            if self.signals.set_active(name, is_active):
                change = (change or PERSISTENT_CHANGE)._replace(is_persistent=True)
                if name == "tamper" and self.is_tampered and not reading.retained:
                    change = change._replace(tamper_time=min(reading.event_time, now))
        return change

    def _apply_value(self, reading: Reading, now: float) -> Change | None:
        value = reading.value
        is_old_copy = reading.retained and value == self.value and not reading.is_newer
        if is_old_copy and not (self._is_unavailable or self.error):
            return None  # the broker also retains a dead sensor's value, so it shows no liveness
        if value == OFF and self._self_test_ends_at is None:
            return super().apply_reading(reading, now)
        if value is NonValue.TEST_ALARM and self._self_test_ends_at is None:
            self._self_test_ends_at = reading.latest_time + MAX_SELF_TEST_SECONDS
            return PERSISTENT_CHANGE
        if self._self_test_ends_at is not None and value in (NonValue.TEST_CLEAR, OFF):
            self._self_test_ends_at = None
            change = super().apply_reading(replace(reading, value=OFF), now) or PERSISTENT_CHANGE
            return change._replace(is_persistent=True)
        if value != ON:
            return super().apply_reading(reading, now)
        self.alarm_text = reading.text
        further = self.alarm.add_value(reading.text) if self.is_sounding else None
        is_repeat = self.value == ON and self._repeats_for_each_trip()
        change_of_value = super().apply_reading(reading, now)
        if is_repeat and not self.is_bypassed:
            # The earlier alarm may have been dismissed, as the owner's exit is.
            return (
                Change(is_repeat=True) if self.is_sounding else self.alarm.raise_alarm(reading, now)
            )
        return further or change_of_value

    def _repeats_for_each_trip(self) -> bool:
        spec, traits = self.model.spec, self.traits
        is_level = traits.is_intrusion and not (traits.is_edge_triggered or spec.delay)
        return is_level and bool(spec.clears_after)

    def _set_value(self, value: str, reading: Reading, now: float) -> Change:
        previous, change = self.value, PERSISTENT_CHANGE
        self.value, self.since = value, now
        if self.model.spec.states:
            pass
        elif value != ON:
            change = self.alarm.clear_alarm(reading, now)
        elif not (self.is_bypassed or (reading.retained and self.traits.is_edge_triggered)):
            self._has_live_alarm = not reading.retained
            change = self.alarm.raise_alarm(reading, now)
            if self.dead_score.score:
                self.dead_score = self.dead_score._replace(score=0.0)
                self._review_fault(now, may_declare_fault=False)
        return Change(True, True, previous, *change[3:])

    def reset(self) -> Change:
        """End the finding. A sensor that is not clear is no evidence until its next message."""
        if self.value != OFF and not self.traits.is_edge_triggered:
            self.value = None
        self.alarm.dismiss()
        return PERSISTENT_CHANGE

    def bypass(self, until: float, now: float) -> Change:
        """Take the sensor out of service until `until`. An alarm that outlasts that counts anew."""
        was_bypassed = self.is_bypassed
        self.bypassed_until, self.is_bypassed = until, until > now
        if self.is_bypassed:
            self.alarm.dismiss()
        elif was_bypassed and self.value == ON and not self.traits.is_edge_triggered:
            return self.alarm.raise_alarm(Reading(ON, now, now, text=self.alarm_text), now)
        return PERSISTENT_CHANGE

    def advance(self, now: float, may_declare_fault: bool = True) -> Change:
        """At most one alarm begins or ends in a call. The deadline then asks for another."""
        if change := self.alarm.advance(now):
            return change
        if self.is_bypassed and now >= self.bypassed_until:
            return self.bypass(now, now)
        test_end = self._self_test_ends_at
        if test_end is not None and now >= test_end and self.value != ON:
            return self.apply_reading(Reading(ON, now, now), now) or PERSISTENT_CHANGE
        change = super().advance(now)
        if self._review_fault(now, may_declare_fault):
            return change._replace(is_persistent=True)
        return change

    def get_deadline(self, now: float) -> float:
        deadline = min(super().get_deadline(now), self.alarm.get_deadline())
        for time in (self._get_stuck_time(), self._get_first_reading_deadline()):
            if now < time < deadline:
                deadline = time
        if self.is_bypassed:
            deadline = min(deadline, self.bypassed_until)
        if self.is_broken or self._has_conclusive_fault(now):
            deadline = min(deadline, now + FAULT_REVIEW_INTERVAL_SECONDS)
        if self._self_test_ends_at is not None and self.value != ON:
            deadline = min(deadline, self._self_test_ends_at)
        return deadline

    def _get_first_reading_deadline(self) -> float:
        """A sender that never clears may say nothing until its first alarm."""
        if self.has_reported or self.source.clears_after or self.source.stale_after:
            return inf
        return self.last_seen + MAX_SECONDS_TO_FIRST_READING

    def _get_stuck_time(self) -> float:
        return self.since + (self.traits.stuck_after or inf) if self.value == ON else inf

    def set_fault_scores(
        self, erratic: FaultScore, dead: FaultScore, now: float, may_declare_fault: bool
    ) -> Change:
        self.erratic_score, self.dead_score = erratic, dead
        self._review_fault(now, may_declare_fault)
        return PERSISTENT_CHANGE

    def compute_fault_bayes_factor(self, now: float) -> float:
        """Return the Bayes factor of broken against working."""
        has_score = self.erratic_score.score or self.dead_score.score
        return exp(self._get_max_fault_score(now)) if has_score else 1.0

    def _review_fault(self, now: float, may_declare_fault: bool) -> bool:
        """Update `is_broken`, and return whether it changed."""
        was_broken = self.is_broken
        if was_broken:
            self.is_broken = self._get_max_fault_score(now) > FAULT_CLEAR_LOG_THRESHOLD
        else:
            self.is_broken = may_declare_fault and self._has_conclusive_fault(now)
        return self.is_broken != was_broken

    def _get_max_fault_score(self, now: float) -> float:
        return max(self.erratic_score.get_score(now), self.dead_score.get_score(now))

    def _has_conclusive_fault(self, now: float) -> bool:
        erratic, dead = self.erratic_score, self.dead_score
        if not (erratic.score or dead.score):
            return False
        return erratic.is_conclusive(now) or dead.is_conclusive(now)

    def _describe_fault(self, now: float) -> str:
        if self.dead_score.get_score(now) > self.erratic_score.get_score(now):
            return "it stays quiet through events that its neighbours agree on"
        return "its readings look random" if self.model.spec.states else "it chatters"

    def to_record(self) -> SensorRecord:
        return {
            **self._to_channel_record(),
            "finding": self.finding.to_record() if self.finding else None,
            "erratic": self.erratic_score.to_record(),
            "dead": self.dead_score.to_record(),
            "broken": self.is_broken,
            "test_ends": self._self_test_ends_at,
            "fingerprint": self.fingerprint,
            "alarm": self.alarm.to_record(),
            "alarm_text": self.alarm_text,
            "live_alarm": self._has_live_alarm,
            "signals": list(self.signals.active),
            "battery": self.signals.battery_percent,
            "bypassed_until": self.bypassed_until if self.is_bypassed else None,
        }

    def restore(self, record: SensorRecord) -> None:
        if record.get("fingerprint", self.fingerprint) != self.fingerprint:
            return  # the record is of another device, or of another way of decoding it
        spec = self.model.spec
        self._restore_channel(record)
        if self.value not in (spec.states or (ON, OFF)):
            self.value = None
        elif not spec.states:
            finding = Finding.from_record(record["finding"]) if record["finding"] else None
            self.alarm.restore(finding, record.get("alarm"))
        self.is_restored = True
        self.alarm_text = record.get("alarm_text", "")
        self._has_live_alarm = record.get("live_alarm", True)
        self.signals.active = tuple(n for n in record.get("signals", ()) if n in self.signals.specs)
        self.signals.battery_percent = record.get("battery")
        if (bypassed_until := record.get("bypassed_until")) is not None:
            self.bypassed_until, self.is_bypassed = bypassed_until, True
        self._self_test_ends_at = record["test_ends"]
        if not spec.trusted:
            self.erratic_score = FaultScore.from_record(record["erratic"])
            self.dead_score = FaultScore.from_record(record["dead"])
            self.is_broken = record["broken"]
