"""The title and message of alerts and their advisories, for a person who has just been woken."""

from collections.abc import Container, Sequence
from math import inf
from typing import NamedTuple

from edged.config.values import ON, format_probability
from edged.engine.alert import DEFAULT_CLOSING_CAUSE, AlertStateMachine
from edged.engine.payloads import Reason
from edged.engine.sensor import SensorState
from edged.engine.wording import format_clause, format_duration_in_words, format_list, format_title

# Beside a sounding detector, a lower probability would send people back to sleep.
MIN_STATED_PROBABILITY = 0.5
MIN_STATED_SOUNDING_SECONDS = 5.0
MAX_SENTENCE_COUNT = 4
MAX_UNSTATED_AGE_SECONDS = 300.0


class Text(NamedTuple):
    title: str
    message: str


def build_alert_text(
    alert: AlertStateMachine, reason: Reason, sensors: Sequence[SensorState], late: bool, now: float
) -> Text:
    """`sensors` are those in alarm, the earliest first."""
    rule, label = alert.rule, _get_alert_label(alert)
    if reason == "drill":
        return Text(f"Drill: {label}", f"This is only a test of the {label.lower()} alert.")
    if len(sensors) == 1 and sensors[0].traits.is_rule:
        from edged.engine.rule_text import describe_rule_alarm

        title, *sentences = describe_rule_alarm(sensors[0], now)
    else:
        is_safety = any(sensor.traits.is_safety for sensor in sensors)
        title = _add_location(f"{label} alarm" if is_safety else label, sensors)
        sentences = _describe_incident(alert, sensors, late, now)
    title, sentences = rule.title or title, [rule.message] if rule.message else sentences
    if late:
        sentences.append("This alert was delayed, so it may have happened earlier.")
    return Text(f"Reminder: {title}" if reason == "reminder" else title, " ".join(sentences))


def build_below_threshold_text(sensors: Sequence[SensorState], now: float) -> Text:
    sentences = _describe_alarms(sensors, now)
    age = now - max(sensor.alarm.began_by for sensor in sensors)
    if MAX_UNSTATED_AGE_SECONDS < age < inf:
        sentences.append(f"The latest alarm began {format_duration_in_words(age)} ago.")
    if any(sensor.value == ON and not sensor.traits.is_intrusion for sensor in sensors):
        sentences.append("Nothing else confirms it, so no alert was sent. Please check.")
    elif all(sensor.traits.is_intrusion for sensor in sensors):
        sentences.append("No alert was sent. Check the home unless you know why.")
    elif any(sensor.source.clears_after or not sensor.is_online for sensor in sensors):
        sentences.append("No alert was sent, but edged cannot tell if it has stopped. Go and look.")
    else:
        sentences.append("It has stopped, so no alert was sent. Go and look unless you know why.")
    title = f"Unconfirmed alarm: {format_list(sensor.display_name for sensor in sensors)}"
    return Text(title, " ".join(sentences))


def build_closed_text(
    alert: AlertStateMachine, sensors: Sequence[SensorState], duration: float, cause: str
) -> Text:
    """`cause` is a sentence that says why the incident closed."""
    label, duration_text = _get_alert_label(alert), format_duration_in_words(duration)
    if len(sensors) == 1 and sensors[0].traits.is_rule:
        from edged.engine.rule_text import describe_rule_end

        cause = describe_rule_end(sensors[0]) if cause == DEFAULT_CLOSING_CAUSE else cause
        message = f"The alert ended after {duration_text}. {cause}"
        return Text(f"{sensors[0].display_name}: alert over", message)
    opening = f"The {label.lower()} alert ended after {duration_text}."
    caveats = _describe_closing_caveats(alert, sensors, cause == DEFAULT_CLOSING_CAUSE)
    if caveats and cause == DEFAULT_CLOSING_CAUSE:
        return Text(f"{label} alert ended without an all-clear", " ".join([opening, *caveats]))
    active = [sensor.display_name for sensor in sensors if sensor.is_sounding]
    if active and cause == DEFAULT_CLOSING_CAUSE:
        cause = (
            f"Its probability has fallen, but {format_clause(active, 'is', 'are')} still in alarm."
        )
    return Text(f"{label} alert over", " ".join([opening, cause, *caveats]))


def _describe_closing_caveats(
    alert: AlertStateMachine, sensors: Sequence[SensorState], is_automatic: bool
) -> list[str]:
    """Return a sentence for each reason why the end of an incident is no all-clear."""
    caveats = []
    detectors = [sensor for sensor in sensors if sensor.traits.is_safety_critical]
    if offline := [sensor.display_name for sensor in detectors if not sensor.is_online]:
        clause = format_clause(offline, "is offline", "are offline")
        caveats.append(f"{clause}, so check in person.")
    if not is_automatic:
        return caveats
    online = [sensor for sensor in detectors if sensor.is_online]
    if unknown := [s.display_name for s in online if s.value is None or s.source.clears_after]:
        clause = format_clause(unknown, "has", "have")
        caveats.append(f"{clause} not reported that the danger is over, so check in person.")
    if active := [sensor.display_name for sensor in online if sensor.value == ON]:
        caveats.append(f"{format_clause(active, 'is', 'are')} still in alarm, so check in person.")
    if alert.has_intrusion_backstop and not detectors:
        caveats.append("There has been no further activity, but somebody may still be inside.")
        contacts = (sensor for sensor in sensors if sensor.traits.is_edge_triggered)
        if opened := [sensor.display_name for sensor in contacts if sensor.value == ON]:
            caveats.append(f"{format_clause(opened, 'is', 'are')} still open.")
    return caveats


def _get_alert_label(alert: AlertStateMachine) -> str:
    return "Break-in" if alert.name == "break_in" else format_title(alert.name)


def _add_location(label: str, sensors: Sequence[SensorState]) -> str:
    locations = format_list(sensor.location for sensor in sensors)
    return f"{label}: {locations}" if locations and locations != label else label


def _describe_incident(
    alert: AlertStateMachine, sensors: Sequence[SensorState], late: bool, now: float
) -> list[str]:
    tamper_rules = (backstop for backstop in alert.backstops if backstop.rule.signal == "tamper")
    tampered = {name for backstop in tamper_rules for name in backstop.iterate_sensors(now)}
    sentences = _describe_alarms(sensors, now, tampered, late)
    sounded = alert.get_backstop_sounded(now)
    longest = max((s.finding.get_sounded(now) for s in sensors if s.finding), default=0.0)
    if not late and sounded > longest + MIN_STATED_SOUNDING_SECONDS:
        sentences.append(f"Alarms have added up to {format_duration_in_words(sounded)}.")
    if advice := next((sensor.traits.advice for sensor in sensors if sensor.traits.advice), ""):
        sentences.append(advice)
    elif alert.posterior >= MIN_STATED_PROBABILITY or not sentences:
        sentences.append(f"The probability is {format_probability(alert.posterior)}.")
    return sentences


def _describe_alarms(
    sensors: Sequence[SensorState], now: float, tampered: Container[str] = (), late: bool = False
) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for sensor in sensors:
        # In a backlog, the duration is only an upper bound, so it is not stated.
        verbs = _get_verbs(sensor, len(sensors) == 1 and not late, now)
        if not sensor.finding and (sensor.is_tampered or sensor.name in tampered):
            verbs = "was tampered with", "were tampered with"
        groups.setdefault(verbs, []).append(sensor.display_name)
    clauses = [format_clause(names, *verbs) for verbs, names in groups.items()]
    return [f"{clause}." for clause in clauses[:MAX_SENTENCE_COUNT]]


def _get_verbs(sensor: SensorState, with_duration: bool, now: float) -> tuple[str, str]:
    finding, traits, spec = sensor.finding, sensor.traits, sensor.model.spec
    if spec.states:
        return f"is {sensor.value}", f"are {sensor.value}"
    if spec.is_numeric and sensor.alarm_text:
        value = f"{sensor.alarm_text} {spec.unit or ''}".rstrip()
        return f"{'reads' if sensor.value == ON else 'read'} {value}", f"read {value}"
    verbs = traits.active_verbs if sensor.is_sounding else traits.past_verbs
    sounded = finding.get_sounded(now) if finding and traits.is_safety_critical else 0.0
    if with_duration and sounded >= MIN_STATED_SOUNDING_SECONDS:
        verb = verbs[0].replace("is ", "has been ", 1)
        return f"{verb} for {format_duration_in_words(sounded)}", verbs[1]
    return verbs
