"""The `summary` of an alert: its posterior and its evidence in one or two sentences."""

from collections.abc import Mapping, Sequence

from edged.config.values import format_duration, format_probability
from edged.engine.alert import AlertStateMachine
from edged.engine.component import ComponentState
from edged.engine.payloads import Reason, Status
from edged.engine.sensor import SensorState
from edged.engine.wording import format_clause, format_title
from edged.model.attribution import EvidenceAttribution

MAX_CLAUSE_COUNT = 6


def build_summary(
    component: ComponentState,
    alert: AlertStateMachine,
    reason: Reason,
    attribution: EvidenceAttribution,
    health: Mapping[str, Status],
    now: float,
) -> str:
    title = format_title(alert.name)
    if reason == "drill":
        return f"Drill: this is only a test of the {title} alert."
    headline = f"{title} {format_probability(alert.posterior)}"
    overdue = [] if alert.is_above else _get_overdue(component, alert, now)
    clauses = _build_clauses(component, attribution, health, excluded=overdue)
    if overdue:
        # A low percentage must not be the first thing that is read beside a sounding detector.
        text = (
            f"{title} alarm, check now: {_describe_overdue(overdue, now)}. {headline} by the model"
        )
        text = "; ".join([text, *clauses])
    elif alert.opened_by == "backstop" and not alert.is_above:
        text = "; ".join([f"{title} alarm, check now. {headline} by the model", *clauses])
    else:
        text = f"{headline}: {'; '.join(clauses) or 'no sensor is sounding'}"
    return f"{'Reminder. ' if reason == 'reminder' else ''}{text}."


def _get_overdue(
    component: ComponentState, alert: AlertStateMachine, now: float
) -> list[SensorState]:
    """Return the safety and water sensors of the backstops that are due."""
    sensors = (component.sensors[name] for name in alert.get_backstop_sensors(now))
    return [sensor for sensor in sensors if sensor.is_sounding and sensor.traits.is_safety_critical]


def _describe_overdue(sensors: Sequence[SensorState], now: float) -> str:
    max_sounded = max(sensor.finding.get_sounded(now) for sensor in sensors if sensor.finding)
    names = [sensor.name for sensor in sensors]
    if max_sounded < 1:
        return format_clause(names, "is sounding", "are sounding")
    duration = format_duration(round(max_sounded))
    return format_clause(names, f"has sounded for {duration}", f"have sounded for up to {duration}")


def _build_clauses(
    component: ComponentState,
    attribution: EvidenceAttribution,
    health: Mapping[str, Status],
    excluded: Sequence[SensorState],
) -> list[str]:
    names_by_verbs: dict[tuple[str, str], list[str]] = {}
    for name, sensor in component.findings.items():
        if sensor.evidence_state is not None and sensor not in excluded:
            verbs = sensor.traits.active_verbs if sensor.is_sounding else sensor.traits.past_verbs
            names_by_verbs.setdefault(verbs, []).append(name)
    for entry in attribution.sensors:
        if (state := component.model.sensors[entry.sensor].get_state_name(entry.state)) != "alarm":
            verbs = _conjugate("quiet" if state == "clear" else state)
            names_by_verbs.setdefault(verbs, []).append(entry.sensor)
    for name, status in health.items():
        if status not in ("unknown", "fault", "tamper"):
            names_by_verbs.setdefault(
                _conjugate("low on battery" if status == "low_battery" else status), []
            ).append(name)
    groups = list(names_by_verbs.items())[:MAX_CLAUSE_COUNT]
    return [format_clause(names, *verbs) for verbs, names in groups]


def _conjugate(adjective: str) -> tuple[str, str]:
    return f"is {adjective}", f"are {adjective}"
