"""The state of the alarm panel as people see it, retained on edged/HOME/panel."""

from math import inf

from edged.config.panel_modes import PENDING, TRIGGERED
from edged.config.values import ON
from edged.engine.event_buffer import EventBuffer
from edged.engine.events import PanelChanged
from edged.engine.home_state import HomeState
from edged.engine.payloads import PanelPayload, PanelStatus
from edged.engine.sensor import SensorState
from edged.engine.times import format_time

MAX_LISTED_SENSOR_COUNT = 20
_BLIND_STATUSES = ("bypassed", "offline", "stale", "unreadable", "stuck", "broken")


class PanelPublisher:
    def __init__(self, state: HomeState, events: EventBuffer) -> None:
        self._state = state
        self._events = events
        self._published: PanelPayload | None = None

    def publish(self, force: bool = False) -> None:
        """Publish the state of edged's own panel if it has changed."""
        payload = build_panel_payload(self._state) if self._state.own_panel else None
        if payload and (force or payload != self._published):
            self._published = payload
            topic = f"{self._events.base_topic}panel"
            self._events.publish_latest(PanelChanged(topic, payload, True))


def build_panel_payload(state: HomeState) -> PanelPayload | None:
    if not (panel := state.panel):
        return None
    own, (phase, ends_at) = state.own_panel, _get_phase(state)
    return {
        "state": phase,
        "mode": panel.current,
        "until": None if ends_at == inf else format_time(ends_at + state.wall_offset),
        "own": own is not None,
        "has_code": bool(own and own.code_hash),
        "never_armed": own is not None and not own.has_been_armed,
    }


def build_panel_status(state: HomeState) -> PanelStatus | None:
    payload = build_panel_payload(state)
    return {**payload, "unguarded": describe_gaps(state)} if payload else None


def _get_phase(state: HomeState) -> tuple[str | None, float]:
    """Return the state in Home Assistant's words, and the end of any exit or entry delay."""
    if not (panel := state.own_panel):
        return state.panel.value if state.panel else None, inf
    if not panel.is_armed:
        return panel.mode, panel.arms_at
    alerts = [state.alerts[name][1] for name in state.intrusion_alerts]
    if any(alert.incident_id for alert in alerts):
        return TRIGGERED, inf
    ends_at = min((alert.get_confirm_time() for alert in alerts), default=inf)
    return panel.mode if ends_at == inf else PENDING, ends_at


def describe_gaps(state: HomeState) -> list[str]:
    """Return a clause for each intrusion sensor that is open or cannot report."""
    clauses = [
        f"{sensor.display_name} {reason}"
        for sensor in state.sensors.values()
        if sensor.traits.is_intrusion and (reason := _get_gap_reason(sensor, state.time))
    ]
    if (omitted_count := len(clauses) - MAX_LISTED_SENSOR_COUNT) > 0:
        clauses[MAX_LISTED_SENSOR_COUNT:] = [f"and {omitted_count} more"]
    return clauses


def _get_gap_reason(sensor: SensorState, now: float) -> str | None:
    if (status := sensor.get_health(now)[0]) in _BLIND_STATUSES:
        return "is silent" if status == "stale" else f"is {status}"
    if sensor.value is None and not sensor.source.clears_after:
        return "has not reported"
    return "is open" if sensor.value == ON and sensor.traits.is_edge_triggered else None
