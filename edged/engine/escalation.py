"""Decides which recipient is told what, and when an unacknowledged incident escalates."""

from math import inf
from typing import TypedDict

from edged.config.schema import Recipient
from edged.config.values import HOUR
from edged.engine.event_buffer import EventBuffer
from edged.engine.home_state import HomeState
from edged.engine.payloads import AdvisoryPayload, AlertPayload
from edged.engine.response_events import NotificationKind, NotificationRequested, Urgency
from edged.engine.wording import format_duration_in_words, format_list, format_title

RECIPIENT_PROBLEM_PREFIX = "recipient/"
RESTORED_TITLE_PREFIX = "Resolved: "
# How long a drill can still be acknowledged after its last escalation is due.
DRILL_SECONDS = HOUR

_URGENCY_BY_SEVERITY: dict[str, Urgency] = {
    "info": "normal",
    "warning": "high",
    "critical": "critical",
}


class EscalationState(TypedDict):
    """An incident or a drill that recipients were, or may yet be, told of. It is stored as is."""

    alert: str
    incident: str
    is_drill: bool
    urgency: Urgency
    title: str
    message: str
    unacknowledged_since: float | None
    told: list[str]
    closing_message: str | None  # set while a closed incident still escalates
    closing_mode: str | None  # the panel's mode when it closed


class EscalationRecord(TypedDict):
    count: int
    states: dict[str, EscalationState]  # by subject
    trouble_recipients: dict[str, list[str]]  # the escalation recipients told of a trouble


class Escalator:
    key = "escalation"
    is_urgent = True

    def __init__(self, state: HomeState, events: EventBuffer) -> None:
        self._state = state
        self._events = events
        self._recipients = state.home.recipients
        self._notification_count = 0
        self._escalations: dict[str, EscalationState] = {}
        self._trouble_recipients: dict[str, list[str]] = {}

    def handle_alert(self, payload: AlertPayload, now: float) -> None:
        alert, is_drill = payload["alert"], payload["reason"] == "drill"
        if not (recipients := self._select_recipients(alert)):
            return
        subject = _get_subject(alert, is_drill)
        escalation = EscalationState(
            alert=alert,
            incident=payload["incident"],
            is_drill=is_drill,
            urgency=self._get_urgency(payload),
            title=payload["title"],
            message=payload["message"],
            unacknowledged_since=now,
            told=[],
            closing_message=None,
            closing_mode=None,
        )
        # A new incident continues the escalation of a closed one that nobody acknowledged.
        if (previous := self._escalations.get(subject)) and not is_drill:
            escalation["told"] = previous["told"]
            if previous["unacknowledged_since"] is not None:
                escalation["unacknowledged_since"] = previous["unacknowledged_since"]
            # Reaching the threshold after the backstop is no news unless the text has changed.
            if payload["reason"] == "threshold" and escalation == previous:
                return
        self._escalations[subject] = escalation
        self._state.dirty_records[self] = None
        kind: NotificationKind = "reminder" if payload["reason"] == "reminder" else "alert"
        told = escalation["told"]
        told += [name for name, spec in recipients.items() if not spec.after and name not in told]
        self._notify(escalation, told, kind, payload["title"], payload["message"], now)

    def handle_closed(self, payload: AdvisoryPayload, now: float) -> None:
        subject = _get_subject(payload["alert"] or "", is_drill=False)
        if not (escalation := self._escalations.get(subject)):
            return
        message, pending = payload["message"], self._get_pending_times(escalation)
        self._state.dirty_records[self] = None
        # A detector that a fire has destroyed also falls silent.
        if pending and escalation["urgency"] == "critical":
            escalation["closing_message"] = message
            escalation["closing_mode"] = self._state.panel.current if self._state.panel else None
            names = format_list(map(self.get_display_name, pending))
            message += f" Unless somebody acknowledges it, {names} will still be told."
        else:
            escalation["unacknowledged_since"] = None
            del self._escalations[subject]
        self._notify(escalation, escalation["told"], "closed", payload["title"], message, now)

    def handle_advisory(self, payload: AdvisoryPayload, now: float) -> None:
        title = payload["title"].removeprefix(RESTORED_TITLE_PREFIX)
        names = [
            name
            for name, spec in self._recipients.items()
            if not spec.after and spec.advisories and self._is_concerned(spec, payload)
        ]
        failing = {
            key.removeprefix(RECIPIENT_PROBLEM_PREFIX): problem.title
            for key, problem in self._state.problems.items()
            if key.startswith(RECIPIENT_PROBLEM_PREFIX)
        }
        if payload["type"] == "restored":
            names += self._trouble_recipients.pop(title, [])
        elif title in failing.values() and not (names := [n for n in names if n not in failing]):
            names = [name for name in self._recipients if name not in failing]
            self._trouble_recipients[title] = names
        subject = f"advisory/{payload['alert'] or title}"
        for name in dict.fromkeys(names):
            if name in self._recipients:
                self._events.emit(
                    NotificationRequested(
                        self._allocate_id(payload["id"]),
                        name,
                        "advisory",
                        "high" if payload["urgent"] else "low",
                        subject,
                        payload["title"],
                        payload["message"],
                        now + self._state.wall_offset,
                        payload["alert"],
                    )
                )

    def acknowledge(self, incident: str, verb: str, by: str | None, now: float) -> None:
        """Stop the escalation of `incident`. `verb` is a past participle, such as "silenced"."""
        for subject, escalation in list(self._escalations.items()):
            # A false label cancels actions, so it is news even after an acknowledgement.
            is_news = escalation["unacknowledged_since"] is not None or verb == "marked false"
            if escalation["incident"] != incident or not is_news:
                continue
            escalation["unacknowledged_since"] = None
            self._state.dirty_records[self] = None
            if escalation["is_drill"] or escalation["closing_message"]:
                del self._escalations[subject]
            if verb != "resolved":  # the all-clear follows at once
                title = escalation["title"].removeprefix("Reminder: ")
                message = f"{verb.capitalize()}{f' by {by}' if by else ''}."
                title = f"{verb.capitalize()}: {title}"
                self._notify(escalation, escalation["told"], "acknowledged", title, message, now)

    def find_unacknowledged(self, alert: object, incident: object) -> EscalationState | None:
        """Return an unacknowledged closed incident, or else drill. None matches any value."""
        candidates = [
            escalation
            for escalation in self._escalations.values()
            if (escalation["is_drill"] or escalation["closing_message"])
            and alert in (None, escalation["alert"])
            and incident in (None, escalation["incident"])
        ]
        return min(candidates, key=lambda escalation: escalation["is_drill"], default=None)

    def update(self, now: float) -> float:
        """Send the escalations that are due, and return the time of the next."""
        deadline = inf
        for subject, escalation in list(self._escalations.items()):
            if self._was_disarmed_after_closing(escalation):
                self.acknowledge(escalation["incident"], "acknowledged", "the alarm panel", now)
                continue
            if due := [n for n, time in self._get_pending_times(escalation).items() if time <= now]:
                self._escalate(escalation, due, now)
            next_time = min(self._get_pending_times(escalation).values(), default=inf)
            if next_time == inf and (expires_at := self._get_expiry(escalation)) <= now:
                del self._escalations[subject]
                self._state.dirty_records[self] = None
            else:
                deadline = min(deadline, expires_at if next_time == inf else next_time)
        return deadline

    def _escalate(self, escalation: EscalationState, names: list[str], now: float) -> None:
        since = escalation["unacknowledged_since"]
        assert since is not None
        sentences = [
            escalation["message"],
            f"Nobody has acknowledged this for {format_duration_in_words(now - since)}.",
        ]
        if closing_message := escalation["closing_message"]:
            sentences.append(f"{closing_message} Please check all the same.")
        escalation["told"] += names
        title = escalation["title"].removeprefix("Reminder: ")
        self._notify(escalation, names, "escalation", title, " ".join(sentences), now)

    def _get_expiry(self, escalation: EscalationState) -> float:
        since = escalation["unacknowledged_since"]
        if since is None or not (escalation["is_drill"] or escalation["closing_message"]):
            return inf
        delays = (spec.after for spec in self._select_recipients(escalation["alert"]).values())
        return since + max(delays, default=0.0) + DRILL_SECONDS

    def _was_disarmed_after_closing(self, escalation: EscalationState) -> bool:
        panel = self._state.panel
        return bool(
            escalation["closing_message"]
            and escalation["alert"] in self._state.intrusion_alerts
            and panel
            and panel.current not in (None, escalation["closing_mode"])
        )

    def _get_pending_times(self, escalation: EscalationState) -> dict[str, float]:
        """Return when each recipient that has not been told is due."""
        if (since := escalation["unacknowledged_since"]) is None:
            return {}
        recipients = self._select_recipients(escalation["alert"]).items()
        return {n: since + spec.after for n, spec in recipients if n not in escalation["told"]}

    def _select_recipients(self, alert: str) -> dict[str, Recipient]:
        return {name: spec for name, spec in self._recipients.items() if spec.receives(alert)}

    def _is_concerned(self, recipient: Recipient, payload: AdvisoryPayload) -> bool:
        if payload["alert"]:
            return recipient.receives(payload["alert"])
        if not (recipient.alerts and payload["sensors"]):
            return True
        alerts = (pair[1] for name, pair in self._state.alerts.items() if name in recipient.alerts)
        return any(not alert.model.sensors.isdisjoint(payload["sensors"]) for alert in alerts)

    def _get_urgency(self, payload: AlertPayload) -> Urgency:
        """An alert on safety sensors is critical unless its severity is written."""
        alert = self._state.alerts[payload["alert"]][1]
        sensors = (self._state.sensors[name] for name in alert.model.primary_sensors)
        is_safety = any(sensor.traits.is_safety for sensor in sensors)
        if is_safety and "severity" not in alert.rule.model_fields_set:
            return "critical"
        return _URGENCY_BY_SEVERITY[payload["severity"]]

    def get_display_name(self, recipient: str) -> str:
        return self._recipients[recipient].name or format_title(recipient)

    def _notify(
        self,
        escalation: EscalationState,
        names: list[str],
        kind: NotificationKind,
        title: str,
        message: str,
        now: float,
    ) -> None:
        for name in names:
            self._events.emit(
                NotificationRequested(
                    self._allocate_id(escalation["incident"]),
                    name,
                    kind,
                    "normal" if kind in ("acknowledged", "closed") else escalation["urgency"],
                    _get_subject(escalation["alert"], escalation["is_drill"]),
                    title,
                    message,
                    now + self._state.wall_offset,
                    escalation["alert"],
                    escalation["incident"],
                    escalation["is_drill"],
                    can_acknowledge=escalation["unacknowledged_since"] is not None,
                )
            )

    def _allocate_id(self, prefix: str) -> str:
        self._notification_count += 1
        self._state.dirty_records[self] = None
        return f"{prefix}-n{self._notification_count}"

    def to_record(self) -> EscalationRecord:
        return {
            "count": self._notification_count,
            "states": {
                subject: {**escalation, "told": list(escalation["told"])}
                for subject, escalation in self._escalations.items()
            },
            "trouble_recipients": dict(self._trouble_recipients),
        }

    def restore(self, record: EscalationRecord) -> None:
        self._notification_count = record["count"]
        self._trouble_recipients = dict(record["trouble_recipients"])
        self._escalations = {
            subject: {**saved, "told": [name for name in saved["told"] if name in self._recipients]}
            for subject, saved in record["states"].items()
            if saved["alert"] in self._state.alerts
        }


def _get_subject(alert: str, is_drill: bool) -> str:
    return f"{'drill' if is_drill else 'alert'}/{alert}"
