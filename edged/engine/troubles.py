"""Finds what reduces a home's protection, as one `Trouble` for each cause."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from edged.config.entities import CONNECTION_TOPIC
from edged.config.panel_modes import MODES
from edged.config.values import MINUTE
from edged.engine.home_state import HomeState
from edged.engine.payloads import Condition
from edged.engine.sensor import SensorState
from edged.engine.wording import format_duration_in_words, format_list

SENSOR_TROUBLE_DELAY_SECONDS = 5 * MINUTE
PANEL_TROUBLE_DELAY_SECONDS = 15 * MINUTE


class Trouble(NamedTuple):
    key: str
    title: str
    message: str
    delay: float  # how long it must last before an advisory is sent
    sensors: tuple[str, ...] = ()
    # The alerts that it concerns besides those of `sensors`. None stands for all of them.
    alerts: tuple[str, ...] | None = ()
    is_blinding: bool = False  # `sensors` and `alerts` cannot report an emergency
    is_urgent: bool = False


class _Wording(NamedTuple):
    headline: str
    advice: str
    is_blinding: bool


_WORDINGS: dict[Condition, _Wording] = {
    "bypassed": _Wording("bypassed", "It raises no alert until the bypass ends.", True),
    "removed": _Wording(
        "no longer on the bridge", "Pair it again, or remove it from the home.", True
    ),
    "offline": _Wording("offline", "Check its battery or power, and its range.", True),
    "unreadable": _Wording("unreadable", "`edged status` shows what it sends.", True),
    "never_received": _Wording("never received", "Set it off once, and check its topic.", True),
    "stale": _Wording("silent", "Check its battery or power, and its range.", True),
    "broken": _Wording("probably broken", "Test it, and replace it if it fails.", False),
    "stuck": _Wording("stuck in alarm", "Check the room, then clean or replace it.", True),
    "fault": _Wording("reports a fault", "Test it, and replace it if it fails.", False),
    "tamper": _Wording(
        "tampered with", "Check that its cover is on and that it is in place.", False
    ),
    "low_battery": _Wording("battery low", "Replace its battery.", False),
}
# While one of these holds, a sensor's other conditions are its consequences or cannot be known.
_DOMINANT: tuple[Condition, ...] = ("bypassed", "removed", "offline", "never_received", "stale")


def find_troubles(state: HomeState, now: float) -> Iterator[Trouble]:
    yield from _find_sensor_troubles(state, now)
    yield from _find_panel_troubles(state)
    yield from _find_inactivity_troubles(state)
    for bridge, names in state.zigbee.unlisted.items():
        if names:
            yield Trouble(
                f"unlisted/{bridge}/{','.join(names)}",
                f"{format_list(names)}: not in the home",
                f"{bridge} has a safety or water device whose alarms edged does not read. Add it "
                "with `edged init --add-to`, or name it under `ignored_devices`.",
                delay=0.0,
            )
    for key, (title, message, is_blinding, is_urgent, delay) in state.problems.items():
        yield Trouble(f"problem/{key}", title, message, delay, (), None, is_blinding, is_urgent)


def are_conditions_masked(state: HomeState, sensors: Sequence[str]) -> bool:
    """Whether none of `sensors` can report, so that the end of an earlier trouble is unknown."""
    return bool(sensors) and all(
        any(condition in _DOMINANT for condition in state.sensor_conditions.get(name, ()))
        for name in sensors
    )


def _find_sensor_troubles(state: HomeState, now: float) -> Iterator[Trouble]:
    troubled = [state.sensors[name] for name in state.sensor_conditions]
    offline_counts = Counter(topic for sensor in troubled for topic in sensor.offline_topics)
    silent_bridges = _find_silent_bridges(state, troubled, now)
    groups: dict[tuple[Condition, str], list[SensorState]] = {}
    for sensor in troubled:
        conditions = state.sensor_conditions[sensor.name]
        dominant = [condition for condition in _DOMINANT if condition in conditions]
        for condition in dominant[:1] or conditions:
            # Sensors that share a topic are one device.
            origin, bridge = next(iter(sensor.source.topic), sensor.name), sensor.model.spec.bridge
            if condition == "offline" and sensor.offline_topics:
                origin = max(sensor.offline_topics, key=lambda topic: offline_counts[topic])
            elif condition == "never_received" or (
                condition == "stale" and bridge in silent_bridges
            ):
                origin = bridge or ""
            elif condition in ("bypassed", "broken", "stuck", "unreadable"):
                origin = sensor.name
            groups.setdefault((condition, origin), []).append(sensor)
    for (condition, origin), sensors in groups.items():
        yield _describe_group(state, condition, origin, sensors, now)


def _find_silent_bridges(state: HomeState, troubled: Sequence[SensorState], now: float) -> set[str]:
    """Return the bridges that have a silent sensor, and whose other sensors have gone quiet too."""
    bridges = {
        bridge
        for sensor in troubled
        if (bridge := sensor.model.spec.bridge) and "stale" in state.sensor_conditions[sensor.name]
    }
    for sensor in state.sensors.values() if bridges else ():
        if not sensor.is_overdue(now):
            bridges.discard(sensor.model.spec.bridge or "")
    return bridges


def _describe_group(
    state: HomeState, condition: Condition, origin: str, sensors: Sequence[SensorState], now: float
) -> Trouble:
    first, (headline, advice, is_blinding) = sensors[0], _WORDINGS[condition]
    if condition == "stale" and origin == first.model.spec.bridge:
        sensors = [
            sensor for sensor in state.sensors.values() if sensor.model.spec.bridge == origin
        ]
    subject = format_list(sensor.display_name for sensor in sensors)
    is_shared = len({sensor.source.topic for sensor in sensors}) > 1
    if condition == "low_battery" and (percent := first.signals.battery_percent) is not None:
        headline = f"battery at {percent:.0f}%"
    elif condition == "bypassed":
        remaining = format_duration_in_words(first.bypassed_until - now)
        advice = f"It raises no alert for the next {remaining}."
    elif condition == "stale":
        advice = f"Nothing received for {format_duration_in_words(now - first.last_seen)}. {advice}"
    title = f"{subject}: {headline}"
    if is_shared and condition in ("offline", "stale"):
        advice = f"{subject} cannot report an alarm. Check the bridge or gateway ({origin})."
        title = f"{len(sensors)} sensors are {headline}"
    elif is_shared:
        advice = "Set each one off once, and check its topic."
    delay = 0.0 if condition == "bypassed" else SENSOR_TROUBLE_DELAY_SECONDS
    if origin == CONNECTION_TOPIC:  # the daemon's problem has the advisory
        advice, delay = f"{subject} cannot report an alarm until Home Assistant is back.", inf
    elif first.source.entity and condition in ("offline", "never_received") and not is_shared:
        advice = f"Check {first.source.entity} in Home Assistant, and its battery and range."
    is_armed = state.panel is not None and state.panel.is_armed
    return Trouble(
        f"{condition}/{origin}",
        title,
        advice,
        delay=delay,
        sensors=tuple(sensor.name for sensor in sensors),
        is_blinding=is_blinding,
        # Jamming looks the same as a device that has gone offline.
        is_urgent=is_armed and condition in ("offline", "removed", "tamper"),
    )


def _find_inactivity_troubles(state: HomeState) -> Iterator[Trouble]:
    """Each member's own trouble has an advisory, so another is sent only once a check is missed."""
    for sensor in state.inactivity_sensors:
        name, blind = sensor.name, sensor.find_blind_members()
        names = format_list(member.display_name for member in blind)
        if sensor.is_overdue_unseen and not sensor.is_bypassed:
            reason = "edged was not receiving" if state.is_backlog else f"{names} cannot report"
            yield Trouble(
                f"inactivity_overdue/{name}",
                f"{sensor.display_name}: cannot tell whether anyone has moved",
                f"No movement was seen in time, but {reason}. Call, or check in person.",
                MINUTE,
                (name,),
                is_blinding=True,
                is_urgent=True,
            )
        elif any(member.name in state.sensor_conditions for member in blind):
            title = f"{sensor.display_name}: cannot see movement at {names}"
            is_blinding = len(blind) == len(sensor.members)
            yield Trouble(f"inactivity/{name}", title, "", inf, (name,), is_blinding=is_blinding)


def _find_panel_troubles(state: HomeState) -> Iterator[Trouble]:
    if not (panel := state.panel):
        return
    status, detail = panel.get_condition()
    subject, delay = panel.source.name or "Alarm panel", SENSOR_TROUBLE_DELAY_SECONDS
    if panel.value is None:
        headline, delay = "never received", PANEL_TROUBLE_DELAY_SECONDS
        advice = f"Check that it publishes on {format_list(panel.source.topic)}."
        if panel.source.entity:
            advice = f"Check {panel.source.entity} in Home Assistant."
    elif panel.mode is None:
        headline, delay = f"unknown state '{panel.value[:40]}'", 0.0
        advice = f"Set it to send {', '.join(MODES[:3])} and the other standard states."
    elif status != "ok":
        headline, advice = status, f"Check it: {detail}."
    else:
        return
    if CONNECTION_TOPIC in panel.offline_topics:
        advice, delay = "Home Assistant is not connected.", inf
    if panel.current is None:
        message = (
            f"Intrusion is unguarded, because edged cannot tell if the home is armed. {advice}"
        )
    else:
        message = f"edged keeps its last mode, {panel.current.replace('_', ' ')}. {advice}"
    yield Trouble(
        "panel",
        f"{subject}: {headline}",
        message,
        delay,
        alerts=state.intrusion_alerts,
        is_blinding=panel.current is None,
        is_urgent=panel.is_armed,
    )
