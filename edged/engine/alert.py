"""One alert's state machine: when an incident opens, what is new evidence, and when it closes."""

from collections.abc import Mapping
from math import inf, log
from typing import NamedTuple

from edged.config.kinds import PERIMETER_PLACEMENTS
from edged.config.values import DAY
from edged.engine.backstop import Backstop
from edged.engine.below_threshold import BelowThresholdTracker
from edged.engine.payloads import OpenedBy, Reason
from edged.engine.records import AlertRecord
from edged.engine.sensor import SensorState
from edged.model.component import AlertModel
from edged.model.posteriors import MAX_LOG_ODDS, Posterior, reaches_threshold

MIN_PUBLISHED_LOG_ODDS_CHANGE = log(1.05)
# Every motion alarm in an occupied house makes the odds of a burglar drift for minutes. Within
# 0.001% of 0 or 1, the drift is evaluated only once it settles or could have reached 0.1%.
NEGLIGIBLE_LOG_ODDS, NOTICEABLE_LOG_ODDS = log(1e5), log(1e3)
ACKNOWLEDGEMENT_SECONDS = DAY
MAX_SILENCE_WITH_BACKSTOP_SECONDS = 600.0
# Unless `repeat` is written, the interval doubles after this many reminders, up to a day.
CONSTANT_REMINDER_COUNT = 4
DEFAULT_CLOSING_CAUSE = "Its sensors are clear again."

# A component's sensors that have a finding, by name.
Findings = Mapping[str, SensorState]


class ClosedIncident(NamedTuple):
    id: str
    duration: float
    sensors: list[str]


def _to_log_odds(probability: float) -> float:
    return log(probability / (1 - probability)) if probability < 1 else MAX_LOG_ODDS


def _has_sounded_again(sensor: SensorState, announced_start: float) -> bool:
    """A water or perimeter sensor needs a new finding, or every ripple would be new evidence."""
    if not (finding := sensor.alarm.finding):
        return False
    if sensor.traits.is_safety:
        return finding.latest_start != announced_start
    # A pet or a stuck sensor can keep an intrusion incident open until the next entry.
    is_perimeter = sensor.model.spec.placement in PERIMETER_PLACEMENTS
    return (sensor.traits.is_water or is_perimeter) and finding.start > announced_start


class AlertStateMachine:
    """Ids come from stored counts, so an alert that is repeated after a crash keeps its id."""

    is_urgent = True

    def __init__(
        self, model: AlertModel, home_name: str, sensors: Mapping[str, SensorState]
    ) -> None:
        self.key = f"alert/{model.name}"
        self.model = model
        self.name = model.name
        self.rule = model.rule
        self.has_unsaved_changes = False
        self.posterior = 0.0
        self.log_odds = -MAX_LOG_ODDS
        self.is_evidence_possible = True
        self.backstops = [Backstop(backstop) for backstop in model.backstops]
        self.below_threshold = BelowThresholdTracker()
        self.is_walk_test = False
        self.closing_cause = DEFAULT_CLOSING_CAUSE
        self.incident_id: str | None = None
        self.opened_at: float | None = None
        self.opened_by: OpenedBy | None = None
        self.above_since: float | None = None
        self.acknowledged_until: float | None = None
        self.silenced_until: float | None = None
        # The latest incident and the span of its alarms, for labels.
        self.last_incident_id: str | None = None
        self.first_alarm_at: float | None = None
        self.last_alarm_at: float | None = None
        self._incident_count = self._alert_count = self._drill_count = 0
        self._announced_at: float | None = None
        self._is_threshold_announced = False
        # For each sensor that an alert has reported, when its latest alarm began.
        self._announced_starts: dict[str, float] = {}
        self._silenced_sensors: list[str] = []
        self._silenced_at = 0.0
        self._reminder_count = 0
        self._is_backstop_reached = False
        self._has_default_repeat = "repeat" not in self.rule.model_fields_set
        self._sensors = sensors
        self._id_prefix = f"{home_name}-{model.name}"
        self._opening_log_odds = _to_log_odds(self.rule.threshold)
        self._closing_log_odds = _to_log_odds(self.rule.closes_below)

    @property
    def is_above(self) -> bool:
        return self.above_since is not None

    def set_posterior(self, posterior: Posterior | None, event_time: float) -> None:
        """Impossible evidence, given as None, leaves the last posterior standing."""
        self.is_evidence_possible = posterior is not None
        if posterior:
            self.posterior, self.log_odds = posterior
        is_above = reaches_threshold(self.posterior, self.rule.threshold)
        if is_above != (self.above_since is not None):
            self.above_since = event_time if is_above else None
            self.has_unsaved_changes = True

    def get_log_odds_margin(self, publishes_drift: bool) -> float:
        """Return how far the log odds can move before anything must be published."""
        closing = abs(self.log_odds - self._closing_log_odds) if self.incident_id else inf
        if not publishes_drift:
            return min(closing, abs(self.log_odds - self._opening_log_odds))
        magnitude = abs(self.log_odds)
        is_negligible = magnitude >= NEGLIGIBLE_LOG_ODDS
        state = magnitude - NOTICEABLE_LOG_ODDS if is_negligible else MIN_PUBLISHED_LOG_ODDS_CHANGE
        return min(state, closing, abs(self.log_odds - self._opening_log_odds))

    def update_backstops(self, findings: Findings, is_triggered: bool, now: float) -> None:
        for backstop in self.backstops:
            if backstop.evaluate(findings, is_triggered, self.is_walk_test, now):
                self.has_unsaved_changes = True

    def _get_due_backstops(self, now: float) -> list[Backstop]:
        return [rule for rule in self.backstops if rule.met_at is not None and rule.due_at <= now]

    def get_backstop_sensors(self, now: float) -> list[str]:
        """Return the sensors whose alarms count toward the backstops that are due."""
        due = self._get_due_backstops(now)
        return list(dict.fromkeys(name for rule in due for name in rule.iterate_sensors(now)))

    def get_backstop_sounded(self, now: float) -> float:
        """Return the longest accumulated time of a backstop that is due."""
        due = (rule for rule in self._get_due_backstops(now) if rule.rule.duration)
        return max((backstop.get_sounded(now) for backstop in due), default=0.0)

    def get_confirm_time(self) -> float:
        """Return when the posterior or a rule that is waiting for `confirm` opens an incident."""
        if self.incident_id:
            return inf
        return min([self._get_threshold_time(), *(rule.due_at for rule in self.backstops)])

    def _get_threshold_time(self) -> float:
        if self.above_since is None or self.is_walk_test:
            return inf
        return self.above_since + self.rule.confirm

    def is_opening_after_confirm(self, now: float) -> bool:
        """Whether the incident is about to open only because a `confirm` has run out."""
        if self.incident_id or (self._get_threshold_time() <= now and not self.rule.confirm):
            return False
        return all(backstop.rule.confirm for backstop in self._get_due_backstops(now))

    def restart_confirm(self, now: float) -> None:
        """Let each `confirm` that has run out without opening an incident start again."""
        if self.incident_id:
            return
        if self.rule.confirm and self._get_threshold_time() <= now:
            self.above_since = now
        for backstop in self._get_due_backstops(now):
            if backstop.rule.confirm:
                backstop.met_at = now
        self.has_unsaved_changes = True

    def exclude_sensor(self, sensor: str) -> None:
        """Forget the alarms of a sensor that has been bypassed."""
        self.below_threshold.withdraw_pending([sensor])
        for backstop in self.backstops:
            backstop.exclude_sensor(sensor)
        self.has_unsaved_changes = True

    def advance_below_threshold(self, now: float) -> bool:
        """Return whether a `below_threshold` advisory is due."""
        tracker, confirm_time = self.below_threshold, self.get_confirm_time()
        is_intrusion = all(self._sensors[name].traits.is_intrusion for name in tracker.pending)
        if is_intrusion and now < confirm_time < inf:
            tracker.extend_pending(confirm_time)  # an entry delay is still running
        self.has_unsaved_changes = True
        return tracker.advance(now)

    @property
    def has_intrusion_backstop(self) -> bool:
        names = (name for backstop in self.backstops for name in backstop.model.sensors)
        return any(self._sensors[name].traits.is_intrusion for name in names)

    def is_announced(self, sensor: str) -> bool:
        return sensor in self._announced_starts

    def get_alarms(self, findings: Findings) -> dict[str, SensorState]:
        """Return those of `findings` that are the alert's and are evidence."""
        own = self.model.sensors
        return {
            name: sensor
            for name, sensor in findings.items()
            if name in own and (not sensor.is_broken or sensor.traits.is_safety_critical)
        }

    def has_safety_alarm(self, findings: Findings) -> bool:
        return any(s.traits.is_safety_critical for s in self.get_alarms(findings).values())

    def get_due_reason(self, findings: Findings, now: float) -> Reason | None:
        """Return why an alert is due, if one is, without regard to a silence."""
        is_backstop_due = self._get_due_backstops(now)
        if self._announced_at is None:
            if self._get_threshold_time() <= now:
                return "threshold"
            return "backstop" if is_backstop_due else None
        if not (self.is_above or is_backstop_due or self._is_backstop_reached):
            return None
        for name, sensor in self.get_alarms(findings).items():
            announced_start = self._announced_starts.get(name)
            if announced_start is None or _has_sounded_again(sensor, announced_start):
                return "new_evidence"
        if self.is_above and not self._is_threshold_announced:
            return "threshold"
        return "reminder" if now >= self._get_reminder_time() else None

    def _get_reminder_time(self) -> float:
        if self._announced_at is None:
            return inf
        interval = self.rule.repeat
        if self._has_default_repeat:
            doubling_count = min(self._reminder_count - CONSTANT_REMINDER_COUNT + 1, 16)
            interval = min(DAY, interval * 2 ** max(0, doubling_count))
        return max(self._announced_at + interval, self.acknowledged_until or -inf)

    def evaluate(self, findings: Findings, now: float, epoch: str) -> Reason | None:
        """Open the incident if it is due, and return the reason for an alert to send now."""
        if self.silenced_until is not None and now >= self.silenced_until:
            self.silenced_until, self.has_unsaved_changes = None, True
        if self.acknowledged_until is not None and now >= self.acknowledged_until:
            self.acknowledged_until, self.has_unsaved_changes = None, True
        reason = self.get_due_reason(findings, now)
        if not (reason or self.incident_id):
            return None
        alarms = self.get_alarms(findings)
        own_findings = [sensor.alarm.finding for sensor in alarms.values() if sensor.alarm.finding]
        if self.incident_id is None:
            self._incident_count += 1
            self.incident_id = f"{self._id_prefix}-{epoch}-{self._incident_count}"
            self.last_incident_id = self.incident_id
            self.opened_at, self.opened_by = (
                now,
                "threshold" if reason == "threshold" else "backstop",
            )
            self.first_alarm_at = min([finding.start for finding in own_findings], default=now)
            self.last_alarm_at = now
            self.has_unsaved_changes = True
        if own_findings:
            self.last_alarm_at = max([finding.get_last_sounded(now) for finding in own_findings])
        self.has_unsaved_changes |= self.below_threshold.clear()
        return None if not reason or self._is_silenced(alarms) else reason

    def can_close(self, findings: Findings) -> bool:
        """An incident outlasts the findings of its safety sensors and its backstops' sensors."""
        if not (self.incident_id and self.is_evidence_possible):
            return False
        if reaches_threshold(self.posterior, self.rule.closes_below):
            return False
        for sensor in self.get_alarms(findings).values():
            if sensor.traits.is_safety or (self.backstops and sensor.traits.is_intrusion):
                return False
        # A backstop also counts a broken sensor, which `get_alarms` omits.
        if any(not backstop.model.sensors.isdisjoint(findings) for backstop in self.backstops):
            return False
        return not any(backstop.has_lasting_alarm() for backstop in self.backstops)

    def _is_silenced(self, alarms: Findings) -> bool:
        """A further sensor or a new finding ends the silence, so that toast cannot hide a fire."""
        if self.silenced_until is None:
            return False
        findings = (
            sensor.alarm.finding for sensor in alarms.values() if sensor.traits.is_safety_critical
        )
        is_new = any(finding and finding.start > self._silenced_at for finding in findings)
        if is_new or alarms.keys() - self._silenced_sensors:
            self.silenced_until = None
        return self.silenced_until is not None

    def announce(self, reason: Reason, findings: Findings, now: float, epoch: str) -> str:
        """Record that an alert is being sent, and return its id."""
        self._alert_count += 1
        self._announced_at = now
        self._is_threshold_announced |= self.is_above
        for name, sensor in self.get_alarms(findings).items():
            self._announced_starts[name] = (
                sensor.alarm.finding.latest_start if sensor.alarm.finding else now
            )
        self._is_backstop_reached |= any(self._get_due_backstops(now))
        if reason == "reminder":
            self._reminder_count += 1
        else:
            self.acknowledged_until, self._reminder_count = None, 0
        self.has_unsaved_changes = True
        return f"{self._id_prefix}-{epoch}-a{self._alert_count}"

    def allocate_drill_id(self, epoch: str) -> str:
        self._drill_count += 1
        self.has_unsaved_changes = True
        return f"{self._id_prefix}-{epoch}-drill{self._drill_count}"

    def is_drill_id(self, identifier: object) -> bool:
        prefix, _, suffix = str(identifier).rpartition("-")
        return prefix.startswith(f"{self._id_prefix}-") and suffix.startswith("drill")

    def close(self, now: float) -> ClosedIncident:
        assert self.incident_id
        opened_at = now if self.opened_at is None else self.opened_at
        closed = ClosedIncident(self.incident_id, now - opened_at, list(self._announced_starts))
        self.incident_id = self.opened_at = self.opened_by = self.above_since = None
        self._announced_at = self.acknowledged_until = self.silenced_until = None
        self._is_threshold_announced = self._is_backstop_reached = False
        self._announced_starts, self._reminder_count = {}, 0
        self.closing_cause = DEFAULT_CLOSING_CAUSE
        for backstop in self.backstops:
            backstop.met_at = None
        self.has_unsaved_changes = True
        return closed

    def acknowledge(self, now: float) -> None:
        self.acknowledged_until = now + ACKNOWLEDGEMENT_SECONDS
        self.has_unsaved_changes = True

    def silence(self, seconds: float, findings: Findings, now: float) -> float:
        """Return the duration that was granted."""
        if self.rule.backstop not in (None, inf):
            seconds = min(seconds, MAX_SILENCE_WITH_BACKSTOP_SECONDS)
        self.silenced_until, self._silenced_at = now + seconds, now
        self._silenced_sensors = list(self._announced_starts | self.get_alarms(findings))
        self.has_unsaved_changes = True
        return seconds

    def get_deadline(self, now: float) -> float:
        """Return the next time at which `evaluate` may act although the posterior is unchanged."""
        deadline = inf
        for time in (
            self._get_threshold_time(),
            self.below_threshold.due_at,
            self.silenced_until,
            self.acknowledged_until,
            self._get_reminder_time(),
        ):
            if time is not None and now < time < deadline:
                deadline = time
        for backstop in self.backstops:
            if now < (time := backstop.get_deadline(self.is_walk_test, now)) < deadline:
                deadline = time
        return deadline

    def to_record(self) -> AlertRecord:
        return {
            "incidents": self._incident_count,
            "alerts": self._alert_count,
            "drills": self._drill_count,
            "id": self.incident_id,
            "posterior": self.posterior,
            "above_since": self.above_since,
            "announced_at": self._announced_at,
            "threshold_announced": self._is_threshold_announced,
            "announced": dict(self._announced_starts),
            "acknowledged_until": self.acknowledged_until,
            "silenced_until": self.silenced_until,
            "silenced_sensors": self._silenced_sensors,
            "last_id": self.last_incident_id,
            "first_alarm": self.first_alarm_at,
            "last_alarm": self.last_alarm_at,
            "opened_at": self.opened_at,
            "opened_by": self.opened_by,
            "backstop_reached": self._is_backstop_reached,
            "reminders": self._reminder_count,
            "silenced_at": self._silenced_at,
            "backstops": {rule.model.key: rule.to_record() for rule in self.backstops},
            "below_threshold": self.below_threshold.to_record(),
        }

    def restore(self, record: AlertRecord) -> None:
        self._incident_count = record["incidents"]
        self._alert_count = record["alerts"]
        self._drill_count = record["drills"]
        self.incident_id = record["id"]
        self.posterior = record["posterior"]
        self.above_since = record["above_since"]
        self._announced_at = record["announced_at"]
        self._is_threshold_announced = record["threshold_announced"]
        self._announced_starts = dict(record["announced"])
        self.acknowledged_until = record["acknowledged_until"]
        self.silenced_until = record["silenced_until"] if self.incident_id else None
        self._silenced_sensors = list(record["silenced_sensors"])
        self.last_incident_id = record["last_id"]
        self.first_alarm_at = record["first_alarm"]
        self.last_alarm_at = record["last_alarm"]
        if self.incident_id:
            self.opened_at = record.get("opened_at", self.first_alarm_at)
            self.opened_by = record.get("opened_by", "threshold" if self.is_above else "backstop")
        self._is_backstop_reached = record.get("backstop_reached", False)
        self._reminder_count = record.get("reminders", 0)
        self._silenced_at = record.get("silenced_at", self._announced_at or 0.0)
        for backstop in self.backstops:
            if saved := record.get("backstops", {}).get(backstop.model.key):
                backstop.restore(saved, self._sensors)
        if below_threshold := record.get("below_threshold"):
            self.below_threshold.restore(below_threshold, self.model.sensors)
