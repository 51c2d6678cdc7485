"""Passes an engine's own events to its escalation and its actions.

Only a home with recipients or actions has a responder. Its timers share the supervisor's, so they
wait, as troubles do, for a backlog that may hold the acknowledgement or the disarm.
"""

from edged.engine.action_runner import ActionRunner
from edged.engine.escalation import DRILL_SECONDS, Escalator
from edged.engine.event_buffer import EventBuffer
from edged.engine.events import (
    AdvisoryRaised,
    AlertRaised,
    Event,
    IncidentAcknowledged,
    IncidentDismissed,
)
from edged.engine.home_state import HomeState


class Responder:
    def __init__(self, state: HomeState, events: EventBuffer) -> None:
        self.escalator = Escalator(state, events)
        self.actions = ActionRunner(state, events)
        self._state = state
        # Nothing that an alert starts is due sooner, so an alert need not wait for `update`.
        actions = state.home.actions.values()
        delays = [
            *(recipient.after for recipient in state.home.recipients.values()),
            *(action.after for action in actions),
            *(action.verify.within for action in actions if action.verify),
        ]
        self._min_delay = min(filter(None, (*delays, DRILL_SECONDS)))
        events.observer = self._handle_event

    def update(self, now: float) -> None:
        deadline = min(self.escalator.update(now), self.actions.update(now))
        self._state.scheduler.schedule(None, deadline)

    def _handle_event(self, event: Event) -> None:
        now = self._state.time
        match event:
            case AlertRaised(payload=alert):
                # `after` counts from when people can be told, however late the alert is.
                now = max(now, self.actions.caller_time)
                self.escalator.handle_alert(alert, now)
                if alert["reason"] != "drill":
                    self.actions.handle_alert(alert["alert"], alert["incident"], now)
                self._state.scheduler.schedule(None, now + self._min_delay)
            case AdvisoryRaised(payload=advisory) if advisory["type"] == "closed":
                self.escalator.handle_closed(advisory, now)
                self.actions.handle_closed(advisory["alert"] or "")
            case AdvisoryRaised(payload=advisory):
                self.escalator.handle_advisory(advisory, now)
            case IncidentAcknowledged(incident=incident, by=by):
                self.escalator.acknowledge(incident, "acknowledged", by, now)
            case IncidentDismissed(alert=name, incident=incident, verb=verb, by=by):
                self.escalator.acknowledge(incident, verb, by, now)
                if verb != "silenced":
                    self.actions.cancel_pending(name)
