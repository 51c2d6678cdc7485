"""Carries out what the homes decide: runs actions, queues notifications, and records both."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import structlog

from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.sinks import HomeEvent
from edged.engine.events import IncidentAcknowledged, IncidentDismissed
from edged.engine.response_events import ActionFinished, ActionRequested, NotificationRequested
from edged.mqtt.outbox import Outbox
from edged.problems import ProblemRegistry
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import NotificationRow, ResponseRecord, build_response_row

if TYPE_CHECKING:
    from edged.daemon.home_assistant.integration import HomeAssistantIntegration
    from edged.daemon.notification_service import NotificationService

_HANDLED_CLASSES = frozenset(
    {NotificationRequested, ActionRequested, ActionFinished}
    | {IncidentAcknowledged, IncidentDismissed}
)

log = structlog.get_logger()


class ResponseSink:
    """Set `dispatcher` before the first event. Delivery is imported only once it is needed."""

    dispatcher: HomeDispatcher

    def __init__(
        self,
        clock: Clock,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        outbox: Outbox,
        stored: Sequence[NotificationRow],
    ) -> None:
        self.notifications: NotificationService | None = None
        self.home_assistant: HomeAssistantIntegration | None = None  # set once a home uses it
        self._clock = clock
        self._commits = commits
        self._problems = problems
        self._outbox = outbox
        self._stored = stored

    def apply_homes(self, removed_homes: Iterable[str]) -> None:
        """Call after every load of the home files, which also rereads the URL files."""
        homes = self.dispatcher.homes.values()
        if not self.notifications and (self._stored or any(h.file.home.recipients for h in homes)):
            from edged.daemon import notification_service

            self.notifications = notification_service.NotificationService(
                self.dispatcher, self._clock, self._commits, self._problems, self._stored
            )
            self._stored = ()
        if self.notifications:
            if self.home_assistant:
                self.home_assistant.attach_notifications(self.notifications)
            self.notifications.apply_homes(set(removed_homes))

    def handle_event(self, home: str, event: HomeEvent, unix_time: float) -> None:
        if type(event) not in _HANDLED_CLASSES:
            return
        record: ResponseRecord = {
            "unix_time": unix_time,
            "type": "acknowledgement",
            "name": "",
            "status": "acknowledged",
            "alert": getattr(event, "alert", None),
            "incident": getattr(event, "incident", None),
            "detail": "",
        }
        match event:
            case NotificationRequested():
                assert self.notifications
                self.notifications.add_notification(home, event)
                return
            case ActionRequested():
                self._run_action(home, event)
                status = "ended" if event.is_closing else "started"
                record |= {"type": "action", "name": event.action, "status": status}
            case ActionFinished():
                record |= {"type": "action", "name": event.action, "status": event.outcome}
            case IncidentAcknowledged():
                record["name"] = event.by or ""
            case IncidentDismissed():
                record |= {"name": event.by or "", "status": event.verb}
        if record["type"] == "action":
            log.info("action", home=home, action=record["name"], status=record["status"])
        self._commits.append_history(build_response_row(home, record))
        self._commits.request_commit()

    def _run_action(self, home: str, event: ActionRequested) -> None:
        action = self.dispatcher.homes[home].file.home.actions[event.action]
        if action.service:
            assert self.home_assistant
            self.home_assistant.actions.add_call(home, event)
            return
        payload = action.on_close if event.is_closing else action.payload
        assert action.topic and payload is not None
        self._outbox.publish_alert(action.topic, payload.encode())
