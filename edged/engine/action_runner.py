"""Decides when each action runs, once an incident, and whether its device confirmed it."""

from math import inf
from typing import TypedDict

from edged.config.schema import Signal
from edged.engine.decoder import DecodeError, Decoder, Payload
from edged.engine.event_buffer import EventBuffer
from edged.engine.home_state import HomeState, Problem
from edged.engine.response_events import ActionFinished, ActionOutcome, ActionRequested
from edged.engine.topics import TopicMap
from edged.engine.wording import format_duration_in_words, format_title

ACTION_PROBLEM_PREFIX = "action/"


class IncidentActions(TypedDict):
    incident: str
    opened_at: float
    pending: list[str]
    started: list[str]


class Verification(TypedDict):
    alert: str
    incident: str
    deadline: float | None  # None once it has failed


class ActionsRecord(TypedDict):
    incidents: dict[str, IncidentActions]  # by alert
    verifications: dict[str, Verification]  # by action


class ActionRunner:
    key = "actions"
    is_urgent = True

    def __init__(self, state: HomeState, events: EventBuffer) -> None:
        self.verify_routes: TopicMap[str] = TopicMap()
        self.caller_time = -inf  # the latest `now` that the engine was given
        self._state = state
        self._events = events
        self._actions = state.home.actions
        self._incidents: dict[str, IncidentActions] = {}
        self._verifications: dict[str, Verification] = {}
        self._decoders: dict[str, Decoder] = {}
        for name, action in self._actions.items():
            if (verify := action.verify) and verify.topic:
                self.verify_routes.add(verify.topic, name)
                self._decoders[name] = Decoder(Signal.model_construct(field=verify.field))

    def handle_alert(self, alert: str, incident: str, now: float) -> None:
        names = [name for name, action in self._actions.items() if alert in action.alerts]
        previous = self._incidents.get(alert)
        if names and not (previous and previous["incident"] == incident):
            entry = IncidentActions(incident=incident, opened_at=now, pending=names, started=[])
            self._incidents[alert] = entry
            self._state.dirty_records[self] = None
            self._start_due_actions(alert, entry, now)

    def cancel_pending(self, alert: str) -> None:
        if entry := self._incidents.get(alert):
            for name in entry["pending"]:
                self._events.emit(ActionFinished(name, alert, entry["incident"], "cancelled"))
            entry["pending"] = []
            self._state.dirty_records[self] = None

    def handle_closed(self, alert: str) -> None:
        self.cancel_pending(alert)
        if not (entry := self._incidents.pop(alert, None)):
            return
        for name in entry["started"]:
            # A siren that two alerts share ends with the last of their incidents.
            is_shared = any(name in other["started"] for other in self._incidents.values())
            if self._actions[name].on_close is not None and not is_shared:
                self._events.emit(ActionRequested(name, alert, entry["incident"], is_closing=True))
                if (waiting := self._verifications.get(name)) and waiting["deadline"] is not None:
                    del self._verifications[name]

    def receive(self, topic: str, payload: bytes) -> bool:
        """Return whether a live message confirmed an action."""
        names = [name for name in self.verify_routes.match(topic) if name in self._verifications]
        confirmed = [name for name in names if self._is_confirmation(name, Payload(payload))]
        for name in confirmed:
            self._finish(name, self._verifications.pop(name), "verified")
            if self._state.problems.pop(ACTION_PROBLEM_PREFIX + name, None):
                self._state.is_supervision_dirty = True
        return bool(confirmed)

    def _is_confirmation(self, name: str, payload: Payload) -> bool:
        verify = self._actions[name].verify
        try:
            return verify is not None and self._decoders[name].extract(payload) in verify.equals
        except DecodeError:
            return False

    def update(self, now: float) -> float:
        """Start the actions and fail the verifications that are due. Return the next deadline."""
        deadlines = [inf]
        for alert, entry in self._incidents.items():
            self._start_due_actions(alert, entry, now)
            deadlines += [entry["opened_at"] + self._actions[n].after for n in entry["pending"]]
        for name, verification in self._verifications.items():
            if (deadline := verification["deadline"]) is None:
                continue
            if now < deadline:
                deadlines.append(deadline)
            else:
                verification["deadline"] = None
                self._finish(name, verification, "failed")
                self._report_failure(name)
        return min(deadlines)

    def _start_due_actions(self, alert: str, entry: IncidentActions, now: float) -> None:
        for name in list(entry["pending"]):
            action, incident = self._actions[name], entry["incident"]
            if now < entry["opened_at"] + action.after:
                continue
            entry["pending"].remove(name)
            entry["started"].append(name)
            self._state.dirty_records[self] = None
            self._events.emit(ActionRequested(name, alert, incident, is_closing=False))
            if action.verify:
                # The state's time lags while a backlog is applied, but the command is sent now.
                deadline = max(now, self.caller_time) + action.verify.within
                self._verifications[name] = Verification(
                    alert=alert, incident=incident, deadline=deadline
                )

    def _finish(self, name: str, verification: Verification, outcome: ActionOutcome) -> None:
        alert, incident = verification["alert"], verification["incident"]
        self._events.emit(ActionFinished(name, alert, incident, outcome))
        self._state.dirty_records[self] = None

    def _report_failure(self, name: str) -> None:
        action = self._actions[name]
        assert action.verify
        self._state.problems[ACTION_PROBLEM_PREFIX + name] = Problem(
            f"{action.name or format_title(name)}: not confirmed",
            f"Its device did not confirm within {format_duration_in_words(action.verify.within)}. "
            "Do it by hand, and then check the device.",
            is_urgent=True,
            delay=0.0,
        )

    def to_record(self) -> ActionsRecord:
        return {
            "incidents": {
                alert: {**entry, "pending": entry["pending"][:], "started": entry["started"][:]}
                for alert, entry in self._incidents.items()
            },
            "verifications": {name: entry.copy() for name, entry in self._verifications.items()},
        }

    def restore(self, record: ActionsRecord) -> None:
        for alert, entry in record["incidents"].items():
            names = [name for name, action in self._actions.items() if alert in action.alerts]
            if names:
                self._incidents[alert] = {
                    **entry,
                    "pending": [name for name in entry["pending"] if name in names],
                    "started": [name for name in entry["started"] if name in names],
                }
        for name, verification in record["verifications"].items():
            if name in self._decoders:
                self._verifications[name] = verification.copy()
                if verification["deadline"] is None:
                    self._report_failure(name)
