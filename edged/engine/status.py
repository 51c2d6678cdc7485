"""A home's state as plain data, for `edged status` and the metrics."""

from edged.engine.home_state import HomeState
from edged.engine.input_channel import InputChannel
from edged.engine.panel_status import build_panel_status
from edged.engine.payloads import ChannelStatus, HomeStatus, SensorStatus, Status, WalkTestStatus
from edged.engine.publisher import build_state_payload
from edged.engine.sensor import SensorState
from edged.engine.supervisor import Supervisor
from edged.engine.times import format_time


def build_status(state: HomeState, supervisor: Supervisor, now: float) -> HomeStatus:
    offset = state.wall_offset
    return {
        "home": state.home.name,
        "protection": supervisor.compute_protection(),
        "troubles": [
            {"title": trouble.title, "message": trouble.message, "sensors": list(trouble.sensors)}
            for trouble in supervisor.troubles.values()
        ],
        "walk_test": _build_walk_test_status(state),
        "panel": build_panel_status(state),
        "alerts": {
            name: {
                **build_state_payload(alert, now + offset),
                "threshold": alert.rule.threshold,
                "impossible": not alert.is_evidence_possible,
            }
            for name, (_, alert) in state.alerts.items()
        },
        "sensors": {
            name: _build_sensor_status(sensor, state.time, now, offset)
            for name, sensor in state.sensors.items()
        },
        "context": {
            name: {
                **_build_channel_status(context, context.get_condition(), offset),
                "value": context.current,
            }
            for name, context in state.contexts.items()
        },
    }


def _build_walk_test_status(state: HomeState) -> WalkTestStatus | None:
    test = state.walk_test
    if not (test.is_running or test.tested):
        return None
    return {
        "until": format_time(test.ends_at + state.wall_offset) if test.is_running else None,
        "tested": [name for name in test.tested if name in state.sensors],
        "untested": [
            name
            for name, sensor in state.sensors.items()
            if name not in test.tested and not sensor.traits.is_rule
        ],
    }


def _build_sensor_status(
    sensor: SensorState, state_time: float, now: float, wall_offset: float
) -> SensorStatus:
    return {
        **_build_channel_status(sensor, sensor.get_health(state_time), wall_offset),
        "reading": sensor.reading_name,
        "finding": sensor.finding is not None,
        "bayes_factor": sensor.compute_fault_bayes_factor(now),
        "name": sensor.display_name,
        "kind": sensor.model.spec.kind,
        "room": sensor.model.spec.room,
        "conditions": list(sensor.get_conditions(state_time)),
        "battery": sensor.signals.battery_percent,
        "last_seen": format_time(sensor.last_seen + wall_offset) if sensor.has_reported else None,
        "bypassed_until": format_time(sensor.bypassed_until + wall_offset)
        if sensor.is_bypassed
        else None,
    }


def _build_channel_status(
    channel: InputChannel, condition: tuple[Status, str], wall_offset: float
) -> ChannelStatus:
    failure = channel.last_failure
    return {
        "status": condition[0],
        "detail": condition[1],
        "since": channel.value and format_time(channel.since + wall_offset),
        "topics": list(channel.source.topic),
        "messages": channel.message_count,
        "unreadable": channel.unreadable_count,
        "last_unreadable": None
        if failure is None
        else {
            "time": format_time(failure.time + wall_offset),
            "reason": failure.reason,
            "payload": failure.payload,
        },
    }
