"""Builds the payloads that an engine publishes, and skips those that changed too little."""

import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from math import log
from zlib import crc32

from edged.engine.alert import MIN_PUBLISHED_LOG_ODDS_CHANGE, AlertStateMachine, ClosedIncident
from edged.engine.alert_text import (
    Text,
    build_alert_text,
    build_below_threshold_text,
    build_closed_text,
)
from edged.engine.component import ComponentState
from edged.engine.event_buffer import EventBuffer
from edged.engine.events import (
    AdvisoryRaised,
    AlertRaised,
    CommandReplied,
    HealthChanged,
    LatestAlertChanged,
    ProtectionChanged,
    StateChanged,
)
from edged.engine.home_state import HomeState
from edged.engine.payloads import (
    AdvisoryPayload,
    AdvisoryType,
    AlertPayload,
    Evidence,
    HealthPayload,
    ProtectionPayload,
    Reason,
    StatePayload,
)
from edged.engine.records import PublisherRecord
from edged.engine.sensor import SensorState
from edged.engine.summary import build_summary
from edged.engine.times import format_time
from edged.model.attribution import SensorAttribution, attribute_evidence, select_reported_sensors
from edged.model.posteriors import CausePosterior

MAX_LISTED_NAME_COUNT = 40
MAX_ADVISORY_SENSOR_COUNT = 100
MIN_PUBLISHED_LOG_FAULT_CHANGE = log(10)
REPLAY_EPOCH = "0"


class Publisher:
    key = "publisher"
    is_urgent = True

    def __init__(self, state: HomeState, events: EventBuffer, epoch: str) -> None:
        self.epoch = epoch
        self._advisory_count = 0
        self._latest_alerts: dict[str, AlertPayload] = {}
        self._published_protection: ProtectionPayload | None = None
        self._state = state
        self._events = events
        self._published_states: dict[str, tuple[float, tuple[object, ...]]] = {}
        self._published_health: dict[str, tuple[float, object]] = {}

    def publish_alert(
        self,
        component: ComponentState,
        alert: AlertStateMachine,
        reason: Reason,
        alert_id: str,
        now: float,
    ) -> None:
        """`component` must have up-to-date posteriors."""
        state, model, evidence = self._state, component.model, component.evidence
        assert evidence
        reported = select_reported_sensors(
            model,
            evidence,
            alert.model,
            component.state_count,
            component.get_change_order,
            summary=component.summary,
        )
        attribution = attribute_evidence(model, evidence, alert.model, reported, component.summary)
        unhealthy = (item for item in component.unhealthy.items() if item[0] in alert.model.sensors)
        health = dict(islice(unhealthy, MAX_LISTED_NAME_COUNT))
        values = state.context_values
        context = {name: v for name in model.context_names if (v := values[name]) is not None}
        alarmed = _select_alarmed(component, alert, now)
        text = build_alert_text(alert, reason, alarmed, state.is_backlog, now)
        if reason != "drill":
            alert_id = self._qualify_id(alert_id, sorted(s.name for s in alarmed), context)
        payload: AlertPayload = {
            "id": alert_id,
            "incident": alert_id if reason == "drill" else alert.incident_id or "",
            "home": state.home.name,
            "alert": alert.name,
            "severity": alert.rule.severity,
            "reason": reason,
            "time": format_time(now + state.wall_offset),
            "late": state.is_backlog,
            "posterior": alert.posterior,
            "prior": attribution.prior,
            "threshold": alert.rule.threshold,
            "summary": build_summary(component, alert, reason, attribution, health, now),
            "evidence": [build_evidence_entry(state, entry) for entry in attribution.sensors],
            "causes": _select_likeliest_causes(alert, attribution.causes),
            "context": context,
            "unknown": [name for name in health if state.sensors[name].evidence_state is None],
            "health": health,
            "opened_by": None if reason == "drill" else alert.opened_by,
            "title": text.title,
            "message": text.message,
        }
        topic = f"{self._events.base_topic}alerts/{alert.name}"
        self._events.publish_alert(AlertRaised(topic, payload, False))
        # A drill must not hide the real alert from a subscriber that connects late.
        if reason != "drill":
            self._latest_alerts[alert.name] = payload
            state.dirty_records[self] = None
            self.publish_latest_alert(alert.name)

    def _qualify_id(self, counted_id: str, *content: object) -> str:
        """Append a checksum of `content`. A crash can roll a counter back, and a different message
        can then arrive first. A replay has no crash, so its counters suffice."""
        if self.epoch == REPLAY_EPOCH:
            return counted_id
        return f"{counted_id}-{crc32(ascii(content).encode()):08x}"

    def get_latest_alerts(self) -> dict[str, AlertPayload]:
        return dict(self._latest_alerts)

    def publish_latest_alert(self, name: str) -> None:
        if payload := self._latest_alerts.get(name):
            topic = f"{self._events.base_topic}latest/{name}"
            self._events.publish_latest(LatestAlertChanged(topic, payload, True))

    def publish_advisory(
        self,
        advisory_type: AdvisoryType,
        text: Text,
        sensors: Sequence[str],
        now: float,
        is_urgent: bool = False,
        alert: str | None = None,
        incident: ClosedIncident | None = None,
    ) -> None:
        self._advisory_count += 1
        state = self._state
        state.dirty_records[self] = None
        counted_id = f"{state.home.name}-advisory-{self.epoch}-{self._advisory_count}"
        payload: AdvisoryPayload = {
            "id": self._qualify_id(counted_id, advisory_type, alert, sorted(sensors)),
            "home": state.home.name,
            "type": advisory_type,
            "time": format_time(now + state.wall_offset),
            "urgent": is_urgent,
            "alert": alert,
            "incident": incident.id if incident else None,
            "duration": round(incident.duration, 3) if incident else None,
            "sensors": list(sensors[:MAX_ADVISORY_SENSOR_COUNT]),
            "title": text.title,
            "message": text.message,
        }
        topic = f"{self._events.base_topic}advisories/{advisory_type}"
        self._events.publish(AdvisoryRaised(topic, payload, False))

    def publish_below_threshold(self, alert: AlertStateMachine, now: float) -> None:
        names = alert.below_threshold.take_sensors(now)
        text = build_below_threshold_text([self._state.sensors[name] for name in names], now)
        self.publish_advisory("below_threshold", text, names, now, alert=alert.name)

    def publish_closed(
        self, alert: AlertStateMachine, incident: ClosedIncident, cause: str, now: float
    ) -> None:
        """`cause` is a sentence that says why `incident` closed."""
        sensors = [sensor for name in incident.sensors if (sensor := self._state.sensors.get(name))]
        text = build_closed_text(alert, sensors, incident.duration, cause)
        self.publish_advisory("closed", text, incident.sensors, now, False, alert.name, incident)

    def publish_protection(self, protection: ProtectionPayload, force: bool = False) -> None:
        if force or protection != self._published_protection:
            self._published_protection = protection
            topic = f"{self._events.base_topic}protection"
            self._events.publish_latest(ProtectionChanged(topic, protection, True))

    def publish_state(self, alert: AlertStateMachine, now: float, force: bool = False) -> None:
        flags = alert.incident_id, alert.acknowledged_until, alert.silenced_until
        published = None if force else self._published_states.get(alert.name)
        if (
            published
            and published[1] == flags
            and abs(published[0] - alert.log_odds) < MIN_PUBLISHED_LOG_ODDS_CHANGE
        ):
            return
        self._published_states[alert.name] = alert.log_odds, flags
        payload = build_state_payload(alert, now + self._state.wall_offset)
        topic = f"{self._events.base_topic}state/{alert.name}"
        self._events.publish_latest(StateChanged(topic, payload, True))

    def publish_health(self, sensor: SensorState, now: float, force: bool = False) -> None:
        name, factor = sensor.name, sensor.compute_fault_bayes_factor(now)
        status, detail = sensor.get_health(now)
        conditions = list(sensor.get_conditions(now))
        published_factor, published = self._published_health.get(name, (factor, None))
        has_changed = (status, conditions) != published
        if (
            force
            or has_changed
            or abs(log(factor / published_factor)) >= MIN_PUBLISHED_LOG_FAULT_CHANGE
        ):
            self._published_health[name] = factor, (status, conditions)
            payload: HealthPayload = {
                "status": status,
                "bayes_factor": factor,
                "detail": detail,
                "conditions": conditions,
            }
            topic = f"{self._events.base_topic}health/{name}"
            self._events.publish_latest(HealthChanged(topic, payload, True))
        if has_changed and status not in ("ok", "unknown", "unreadable"):
            self._events.log_throttled(now, "warning", f"sensor is {status}", name, why=detail)

    def publish_reply(self, is_ok: bool, detail: str) -> None:
        topic = f"{self._events.base_topic}reply"
        self._events.publish_latest(CommandReplied(topic, {"ok": is_ok, "detail": detail}, False))

    def to_record(self) -> PublisherRecord:
        return {"advisories": self._advisory_count, "latest": dict(self._latest_alerts)}

    def restore(self, record: PublisherRecord) -> None:
        self._advisory_count = record["advisories"]
        latest = record["latest"].items()
        self._latest_alerts = {name: alert for name, alert in latest if name in self._state.alerts}


def _select_alarmed(
    component: ComponentState, alert: AlertStateMachine, now: float
) -> list[SensorState]:
    """Return the sensors that a person should be told of, the earliest alarm first."""
    alarms = alert.get_alarms(component.findings)
    tampered = (
        name
        for name in alert.get_backstop_sensors(now)
        if not alarms or component.sensors[name].is_tampered
    )
    assert component.evidence
    observed = (name for name in component.evidence.observations if name in alert.model.sensors)
    return [component.sensors[name] for name in dict.fromkeys((*alarms, *tampered, *observed))]


def build_state_payload(alert: AlertStateMachine, unix_time: float) -> StatePayload:
    return {
        "posterior": alert.posterior,
        "active": alert.incident_id is not None,
        "incident": alert.incident_id,
        "acknowledged": alert.acknowledged_until is not None,
        "silenced": alert.silenced_until is not None,
        "time": format_time(unix_time),
    }


def build_evidence_entry(state: HomeState, attribution: SensorAttribution) -> Evidence:
    sensor = state.sensors[attribution.sensor]
    since = sensor.finding.start if sensor.finding else sensor.since
    return {
        "sensor": sensor.name,
        "state": sensor.model.get_state_name(attribution.state),
        "since": format_time(since + state.wall_offset),
        "alone": attribution.alone,
        "bayes_factor": min(attribution.bayes_factor, sys.float_info.max),  # JSON has no infinity
    }


def _select_likeliest_causes(
    alert: AlertStateMachine, causes: Mapping[str, CausePosterior]
) -> dict[str, CausePosterior]:
    def get_rank(name: str) -> tuple[bool, float]:
        posterior = causes[name]
        return name not in alert.model.event.terms, -posterior if isinstance(
            posterior, float
        ) else 0

    if len(causes) <= MAX_LISTED_NAME_COUNT:
        return dict(causes)
    return {name: causes[name] for name in sorted(causes, key=get_rank)[:MAX_LISTED_NAME_COUNT]}
