"""Describes in sentences why an alert is open or closed."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from edged.config.rules import describe_rule
from edged.config.values import format_duration, format_probability
from edged.model.attribution import EvidenceAttribution
from edged.model.component import AlertModel, ComponentModel
from edged.model.evidence import ALARM, Evidence
from edged.model.posteriors import reaches_threshold

MAX_LISTED_NAME_COUNT = 4
# A sensor with a smaller effect appears in the evidence table, but is not given as a reason.
MIN_NOTABLE_BAYES_FACTOR = 1.2
MIN_COMPETING_CAUSE_POSTERIOR = 0.2


class IncidentSnapshot(NamedTuple):
    """The state of an alert other than its posterior. Durations are seconds from now."""

    confirm_remaining: float
    backstop_remaining: float  # inf if no sensor that the backstop covers is sounding
    # The status of each of the alert's sensors that has reported but is no evidence.
    ignored_sensors: Mapping[str, str]
    is_open: bool = False
    is_acknowledged: bool = False
    silence_remaining: float | None = None
    backstop_sensors: Sequence[str] = ()  # those that have reached the backstop
    safety_alarms: Sequence[str] = ()


def describe_alert(
    model: ComponentModel,
    alert: AlertModel,
    evidence: Evidence,
    attribution: EvidenceAttribution,
    incident: IncidentSnapshot,
) -> str:
    if (posterior := attribution.posterior) is None:
        return "The model calls this evidence impossible; add a `false_alarm`."
    if rule := describe_alert_rule(model, alert):
        if reaches_threshold(posterior, alert.rule.threshold):
            return " ".join([f"It opens when {rule}.", *_describe_delays(alert, incident)])
        return f"It opens only when {rule}."
    if not (attribution.prior or incident.is_open or incident.backstop_remaining < inf) and (
        conditions := _describe_conditions(model, alert)
    ):
        return f"It applies only while {conditions}."
    sentences = [describe_posterior(posterior, alert.rule.threshold)]
    if reaches_threshold(posterior, alert.rule.threshold):
        sentences += _describe_delays(alert, incident) + _describe_support(attribution)
        return " ".join(sentences)
    if incident.is_open:
        sentences.append(_describe_open_incident(alert, incident))
    elif (remaining := incident.backstop_remaining) < inf:
        delay = f"if this lasts for another {format_duration(remaining)}"
        sentences.append(f"The backstop opens it {delay if remaining > 0 else 'at once'}.")
    sentences += _describe_alternatives(model, alert, evidence, attribution)
    sentences += _describe_opposition(model, attribution)
    if ignored := [f"{name} ({status})" for name, status in incident.ignored_sensors.items()]:
        sentences.append(f"No evidence from {_format_names(ignored)}.")
    return " ".join(sentences)


def describe_alert_rule(model: ComponentModel, alert: AlertModel) -> str | None:
    """Return the condition of an alert that one `limit` or `inactivity` sensor decides."""
    sensors = [model.sensors[name] for name in alert.sensors]
    is_rule = len(sensors) == 1 and sensors[0].traits.is_rule
    return describe_rule(sensors[0].name, sensors[0].spec) if is_rule else None


def describe_posterior(posterior: float, threshold: float) -> str:
    verb = "reaches" if reaches_threshold(posterior, threshold) else "is under"
    posterior_text, threshold_text = format_probability(posterior), format_probability(threshold)
    if posterior_text == threshold_text:
        posterior_text, threshold_text = f"{posterior * 100:.6g}%", f"{threshold * 100:.6g}%"
    return f"{posterior_text} {verb} the threshold of {threshold_text}."


def _describe_conditions(model: ComponentModel, alert: AlertModel) -> str:
    """Describe the contexts in which a cause of the event has a prior above 0."""
    causes = (model.causes[name] for name in alert.event.terms)
    descriptions = (
        " and ".join(f"{name} is {' or '.join(values)}" for name, values in when.conditions.items())
        for cause in causes
        for when, priors in zip(cause.spec.when, cause.priors[1:], strict=True)
        if not cause.spec.states and priors[ALARM] and not cause.priors[0][ALARM]
    )
    return ", or ".join(dict.fromkeys(descriptions))


def _describe_delays(alert: AlertModel, incident: IncidentSnapshot) -> list[str]:
    sentences = []
    if alert.rule.confirm and not incident.is_open:
        remaining = format_duration(incident.confirm_remaining)
        sentences.append(f"It opens if that holds for another {remaining} (`confirm`).")
    if incident.silence_remaining is not None:
        sentences.append(f"It is silenced for {format_duration(incident.silence_remaining)}.")
    if incident.is_acknowledged:
        sentences.append("It is acknowledged.")
    return sentences


def _describe_support(attribution: EvidenceAttribution) -> list[str]:
    names = [
        entry.sensor
        for entry in attribution.sensors
        if entry.bayes_factor > MIN_NOTABLE_BAYES_FACTOR
    ]
    return [f"Most for it: {_format_names(names)}."] if names else []


def _describe_opposition(model: ComponentModel, attribution: EvidenceAttribution) -> list[str]:
    names = []
    for entry in attribution.sensors:
        if entry.bayes_factor < 1 / MIN_NOTABLE_BAYES_FACTOR:
            state = model.sensors[entry.sensor].get_state_name(entry.state)
            names.append(f"{entry.sensor} ({'quiet' if state == 'clear' else state})")
    return [f"Against it: {_format_names(names)}."] if names else []


def _describe_open_incident(alert: AlertModel, incident: IncidentSnapshot) -> str:
    if names := incident.backstop_sensors:
        return f"The backstop holds it open, for the alarms of {_format_names(names)}."
    if names := incident.safety_alarms:
        return f"It stays open while {_format_names(names)} has sounded lately."
    return f"It stays open down to {format_probability(alert.rule.closes_below)}."


def _describe_alternatives(
    model: ComponentModel, alert: AlertModel, evidence: Evidence, attribution: EvidenceAttribution
) -> list[str]:
    """Describe what explains the alert's alarms better than its event does."""
    alarms = [
        sensor
        for name, observation in evidence.observations.items()
        if name in alert.sensors and observation.state == ALARM
        if not (sensor := model.sensors[name]).spec.states
    ]
    if not alarms:
        has_named_states = any(model.sensors[name].spec.states for name in alert.sensors)
        return [] if has_named_states else ["No sensor of it is sounding."]
    parents = {name for sensor in alarms for name in (*sensor.causes, *sensor.spec.given)}
    competitors = [
        (posterior, name)
        for name, posterior in attribution.causes.items()
        if name in parents and name not in alert.event.terms
        if isinstance(posterior, float) and posterior >= MIN_COMPETING_CAUSE_POSTERIOR
    ]
    if competitors:
        competitors.sort(reverse=True)
        names = [f"{name} ({format_probability(posterior)})" for posterior, name in competitors]
        return [f"Explained by {_format_names(names)}."]
    return ["A false alarm is likelier."] if any(sensor.false_alarm for sensor in alarms) else []


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAME_COUNT
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_NAME_COUNT]) + suffix
