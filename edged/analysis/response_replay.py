"""Lets a replay show who would have been told and which action would have run. Nothing is sent."""

from typing import Any

from edged.engine.engine import Engine
from edged.engine.events import Publication, Publications
from edged.engine.response_events import ActionFinished, ActionRequested, NotificationRequested


class NotificationReplayed(Publication[dict[str, Any]]):
    __slots__ = ()


class ActionReplayed(Publication[dict[str, Any]]):
    __slots__ = ()


class ResponseReportingEngine(Engine):
    """Returns each response as a publication under `$replay/`, which no broker accepts."""

    def receive(
        self, topic: str, payload: bytes, now: float, retained: bool = False
    ) -> Publications:
        return super().receive(topic, payload, now, retained) + self._take_responses()

    def advance(self, now: float) -> Publications:
        return super().advance(now) + self._take_responses()

    def _take_responses(self) -> Publications:
        responses: Publications = []
        for event in self.take_events():
            if isinstance(event, NotificationRequested):
                keys = ("kind", "urgency", "title", "message", "alert", "incident")
                payload = {key: getattr(event, key) for key in keys}
                topic = f"$replay/notifications/{event.recipient}"
                responses.append(NotificationReplayed(topic, payload, False))
            elif isinstance(event, ActionRequested | ActionFinished):
                if isinstance(event, ActionFinished):
                    status: str = event.outcome
                else:
                    status = "ended" if event.is_closing else "started"
                payload = {"status": status, "alert": event.alert, "incident": event.incident}
                responses.append(ActionReplayed(f"$replay/actions/{event.action}", payload, False))
        return responses
