"""The owner's commands: ack, silence, resolve, drill, label, bypass, test, arm and disarm."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from edged.config.network import include_ancestors
from edged.config.values import DAY, ON, YES_NO, format_duration, normalize_text, parse_duration
from edged.engine.alert import AlertStateMachine
from edged.engine.arming import change_mode, refuse_bypass_without_code
from edged.engine.component import ComponentState
from edged.engine.evaluator import Evaluator
from edged.engine.events import IncidentAcknowledged, IncidentDismissed, LabelAdded
from edged.engine.home_state import HomeState
from edged.engine.messages import Label
from edged.engine.times import format_time, parse_time
from edged.engine.walk_test import MAX_WALK_TEST_SECONDS
from edged.errors import InputError, format_suggestion

MAX_BYPASS_SECONDS = 30 * DAY
_ALERT_ACTIONS = ("ack", "silence", "resolve", "drill", "label")

Command = Mapping[str, Any]
Target = tuple[ComponentState, AlertStateMachine]


def execute_command(evaluator: Evaluator, command: object, now: float) -> str:
    """Return a description of what was done, or raise InputError with the reason for refusing."""
    if not isinstance(command, Mapping):
        raise InputError('a command is a JSON object, like {"action": "ack", "alert": "fire"}')
    action = normalize_text(command.get("action"))[:40]
    if action not in _HANDLERS:
        action = re.sub(r"\d", "*", action)  # it may be a misplaced code
        raise InputError(f"no action '{action}'{format_suggestion(action, _HANDLERS)}")
    return _HANDLERS[action](evaluator, command, now)


def build_replayable_command(state: HomeState, command: Command) -> Command:
    """Name the alert that `command` is about to act on, in place of an incident's id.

    A replay has other ids and, with another home file, other open incidents.
    """
    alerts = [alert for _, alert in state.alerts.values()]
    action, incident = normalize_text(command.get("action")), command.get("incident")
    if action not in _ALERT_ACTIONS or any(alert.is_drill_id(incident) for alert in alerts):
        return command
    replayable = {key: value for key, value in command.items() if key != "incident"}
    if command.get("alert") is None and len(candidates := _get_default_targets(state)) == 1:
        replayable["alert"] = candidates[0][1].name
    return replayable


def _get_default_targets(state: HomeState) -> list[Target]:
    pairs = state.alerts.values()
    return [pair for pair in pairs if len(pairs) == 1 or _is_open(state, *pair)]


def _find_target(state: HomeState, command: Command) -> Target:
    """Return the alert that is named, or else the only one, or else the only open one."""
    alerts = state.alerts
    if command.get("alert") is None:
        if len(candidates := _get_default_targets(state)) != 1:
            raise InputError(f"say which alert{format_suggestion('', alerts)}")
        component, alert = candidates[0]
    elif (name := str(command["alert"])[:100]) in alerts:
        component, alert = alerts[name]
    else:
        raise InputError(f"no alert '{name}'{format_suggestion(name, alerts)}")
    if alert.is_drill_id(command.get("incident")):
        raise InputError(f"that was a drill of {alert.name}, which can only be acknowledged")
    # A button on an old notification must not act on a newer incident.
    if state.has_inference and command.get("incident") not in (None, alert.last_incident_id):
        raise InputError(f"that incident of {alert.name} is over")
    state.dirty_components[component] = None
    state.dirty_records[alert] = None
    return component, alert


def _is_open(state: HomeState, component: ComponentState, alert: AlertStateMachine) -> bool:
    """Without inference no incident ever opens, so an alarm stands in for one."""
    return bool(alert.incident_id if state.has_inference else alert.get_alarms(component.findings))


def _find_open_target(state: HomeState, command: Command) -> Target:
    component, alert = _find_target(state, command)
    if not _is_open(state, component, alert):
        raise InputError(f"{alert.name} has no open incident")
    return component, alert


def _get_author(command: Command) -> str | None:
    by = command.get("by")
    return None if by is None else " ".join(str(by).split())[:100]


def _find_escalating(evaluator: Evaluator, command: Command) -> tuple[str, str] | None:
    """Return the alert and id of a closed incident or a drill that `command` means, if any."""
    name, identifier = command.get("alert"), command.get("incident")
    alerts = (alert for _, alert in evaluator.state.alerts.values() if name in (None, alert.name))
    if not evaluator.responder or (identifier is None and any(a.incident_id for a in alerts)):
        return None
    escalation = evaluator.responder.escalator.find_unacknowledged(name, identifier)
    return (escalation["alert"], escalation["incident"]) if escalation else None


def _acknowledge(evaluator: Evaluator, command: Command, now: float) -> str:
    by, identifier = _get_author(command), command.get("incident")
    if escalating := _find_escalating(evaluator, command):
        name, identifier = escalating
        if not evaluator.state.alerts[name][1].is_drill_id(identifier):
            evaluator.events.emit(IncidentAcknowledged(name, identifier, by))
            return f"the closed incident of {name} acknowledged: nobody else will be told"
    for _, alert in evaluator.state.alerts.values():
        if alert.is_drill_id(identifier):
            evaluator.events.emit(IncidentAcknowledged(alert.name, str(identifier), by))
            return f"drill of {alert.name} acknowledged; no real incident was changed"
    _, alert = _find_open_target(evaluator.state, command)
    alert.acknowledge(now)
    evaluator.events.emit(IncidentAcknowledged(alert.name, alert.incident_id or "", by))
    return f"{alert.name} acknowledged: no reminders for a day, but new evidence still alerts"


def _silence(evaluator: Evaluator, command: Command, now: float) -> str:
    requested = parse_command_duration(command)
    component, alert = _find_open_target(evaluator.state, command)
    granted = alert.silence(requested, component.findings, now)
    by = _get_author(command)
    evaluator.events.emit(IncidentDismissed(alert.name, alert.incident_id or "", "silenced", by))
    note = ", the most for an alert with a backstop" if granted < requested else ""
    return f"{alert.name} silenced for {format_duration(granted)}{note}; a further sensor ends it"


def parse_command_duration(command: Command) -> float:
    duration = command.get("for", command.get("duration"))
    if duration is None:
        raise InputError('say for how long, as in "for": "10min"')
    return parse_duration(f"{duration}s" if type(duration) in (int, float) else duration)


def _resolve(evaluator: Evaluator, command: Command, now: float) -> str:
    state = evaluator.state
    component, alert = _find_open_target(state, command)
    sensors = [sensor for name, sensor in component.sensors.items() if name in alert.model.sensors]
    for sensor in sensors:
        if sensor.traits.is_safety and sensor.is_sounding and sensor.is_online:
            raise InputError(f"{sensor.name} is still sounding; use ack or silence until it clears")
    if alert.incident_id:
        by = _get_author(command)
        alert.closing_cause = f"It was resolved by {by or 'a command'}."
        evaluator.events.emit(IncidentDismissed(alert.name, alert.incident_id, "resolved", by))
        evaluator.close_incident(alert)
    for sensor in sensors:
        if sensor.finding or sensor.model.spec.states:
            evaluator.propagator.apply_change(sensor, sensor.reset(), state.time)
    for backstop in alert.backstops:
        backstop.reset()
    # A tracked belief would reopen the incident on evidence that was just dismissed.
    if include_ancestors(state.home, alert.model.event.terms).intersection(component.model.tracked):
        component.previous = None
    return f"{alert.name} resolved"


def _run_drill(evaluator: Evaluator, command: Command, now: float) -> str:
    component, alert = _find_target(evaluator.state, command)
    evaluator.update_posteriors(component)
    drill_id = alert.allocate_drill_id(evaluator.publisher.epoch)
    evaluator.publisher.publish_alert(component, alert, "drill", drill_id, now)
    return f"drill of {alert.name} sent"


def _add_label(evaluator: Evaluator, command: Command, now: float) -> str:
    state = evaluator.state
    start, end, cause = (command.get(key) for key in ("start", "end", "cause"))
    offset = state.wall_offset
    if cause is None or start is None:
        _, alert = _find_target(state, command)
    if start is not None:
        span = parse_time(str(start)), now + offset if end is None else parse_time(str(end))
    elif (first := alert.first_alarm_at) is not None:
        span = first + offset, max(alert.last_alarm_at or first, first + 1) + offset
    else:
        raise InputError(f"{alert.name} has had no incident; give a start and an end")
    if span[1] < span[0]:
        raise InputError("the end is before the start")
    if cause is None:
        cause = _get_label_name(alert, command.get("real"))
        if start is None and cause.startswith("not ") and (incident := alert.last_incident_id):
            by = _get_author(command)
            evaluator.events.emit(IncidentDismissed(alert.name, incident, "marked false", by))
    elif (name := str(cause).removeprefix("not ")[:100]) not in state.home.causes:
        raise InputError(f"no cause '{name}'{format_suggestion(name, state.home.causes)}")
    evaluator.events.emit(LabelAdded(Label(*span, str(cause))))
    return f"labelled {format_time(span[0])} to {format_time(span[1])} as {cause}"


def _get_label_name(alert: AlertStateMachine, real: object) -> str:
    if (answer := YES_NO.get(normalize_text(real))) is None:
        raise InputError('say "real": true or false, or name a "cause"')
    event = alert.rule.event
    name = event[0][0] if len(event) == 1 and event[0][1] is None else alert.name
    return name if answer == ON else f"not {name}"


def _bypass(evaluator: Evaluator, command: Command, now: float) -> str:
    state, name = evaluator.state, str(command.get("sensor", ""))[:100]
    if name not in state.sensors:
        raise InputError(f"no sensor '{name}'{format_suggestion(name, state.sensors)}")
    if (seconds := parse_command_duration(command)) > MAX_BYPASS_SECONDS:
        raise InputError(f"a bypass lasts at most {format_duration(MAX_BYPASS_SECONDS)}")
    sensor, time = state.sensors[name], state.time
    if seconds:
        refuse_bypass_without_code(state, sensor)
    until = now + seconds if seconds else time
    evaluator.propagator.apply_change(sensor, sensor.bypass(until, time), time)
    if seconds and (component := state.component_of_sensor.get(name)):
        for alert in component.alerts:
            alert.exclude_sensor(name)
            if alert.is_announced(name):
                alert.closing_cause = f"{sensor.display_name} was bypassed."
        state.dirty_components[component] = None
    if not seconds:
        return f"{name} is in service"
    return f"{name} bypassed for {format_duration(seconds)}: it raises no alert until then"


def _run_walk_test(evaluator: Evaluator, command: Command, now: float) -> str:
    state = evaluator.state
    seconds = parse_command_duration({"duration": MAX_WALK_TEST_SECONDS, **command})
    if not seconds:
        if not state.walk_test.is_running:
            raise InputError("no walk test is running")
        evaluator.propagator.stop_walk_test(state.time)
        return (
            f"walk test ended: {len(state.walk_test.tested)} of {len(state.sensors)} sensors tested"
        )
    if state.panel and state.panel.is_armed:
        raise InputError("the home is armed; disarm it before a walk test")
    evaluator.propagator.start_walk_test(seconds, now)
    duration = format_duration(state.walk_test.ends_at - now)
    return f"walk test started for {duration}; a sensor that reaches its backstop still alerts"


_HANDLERS: dict[str, Callable[[Evaluator, Command, float], str]] = {
    "ack": _acknowledge,
    "silence": _silence,
    "resolve": _resolve,
    "drill": _run_drill,
    "label": _add_label,
    "bypass": _bypass,
    "test": _run_walk_test,
    "arm": change_mode,
    "disarm": change_mode,
}
