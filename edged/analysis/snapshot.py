"""A home's evidence at one instant, taken from a scenario or from an engine."""

from collections.abc import Callable, Mapping
from math import inf
from typing import NamedTuple

from edged.analysis.alert_simulator import BackstopTimer
from edged.analysis.explanation_text import IncidentSnapshot
from edged.analysis.scenario import Scenario, build_evidence
from edged.config.schema import Home
from edged.engine.alert import AlertStateMachine
from edged.engine.component import ComponentState
from edged.engine.home_state import HomeState
from edged.engine.panel import PanelState
from edged.model.component import AlertModel, ComponentModel, HomeModel
from edged.model.evidence import Evidence, select_prior_rows


class ComponentSnapshot(NamedTuple):
    model: ComponentModel
    evidence: Evidence
    incidents: Mapping[str, IncidentSnapshot]  # by alert name
    get_change_order: Callable[[str], int]  # as in `select_reported_sensors`


class HomeSnapshot(NamedTuple):
    model: HomeModel
    components: list[ComponentSnapshot]
    readings: dict[str, str]
    context: dict[str, str]
    health: dict[str, str]  # only the sensors with a fault
    since: Mapping[str, float]  # the Unix time at which each sensor's evidence began
    elapsed: float  # seconds since the start of the first step
    is_time_independent: bool


def snapshot_scenario(model: HomeModel, scenario: Scenario) -> HomeSnapshot:
    context, states = scenario
    order = {name: index for index, name in enumerate(states)}
    modes: dict[str, str | None] = dict(context)
    if (name := model.home.panel) and name in context:
        panel = PanelState(name, model.home.context[name], 0.0)
        panel.set_hypothetical_value(context[name], 0.0)
        modes[name] = panel.current  # `pending` and `triggered` stand for a mode
    components = []
    for component in model.components:
        evidence = build_evidence(component, states, select_prior_rows(component, modes))
        incidents = {
            name: _snapshot_new_incident(model.home, component, alert, evidence, context)
            for name, alert in component.alerts.items()
        }
        components.append(
            ComponentSnapshot(component, evidence, incidents, lambda name: order.get(name, -1))
        )
    return HomeSnapshot(
        model=model,
        components=components,
        readings={
            name: sensor.get_state_name(states[name]) if name in states else "unknown"
            for name, sensor in model.sensors.items()
        },
        context=context,
        health={},
        since=dict.fromkeys(model.sensors, 0.0),
        elapsed=0.0,
        is_time_independent=True,
    )


def _snapshot_new_incident(
    home: Home,
    model: ComponentModel,
    alert: AlertModel,
    evidence: Evidence,
    context: Mapping[str, str],
) -> IncidentSnapshot:
    alarms = {
        name: model.sensors[name] for name, entry in evidence.observations.items() if entry.state
    }
    backstop = BackstopTimer(home, alert, alarms).get_delay(context, alarms)
    return IncidentSnapshot(alert.rule.confirm, backstop, ignored_sensors={})


def snapshot_engine(state: HomeState, now: float) -> HomeSnapshot:
    statuses = ((name, sensor.get_health(now)[0]) for name, sensor in state.sensors.items())
    health: dict[str, str] = {
        name: status for name, status in statuses if status not in ("ok", "unknown")
    }
    return HomeSnapshot(
        model=state.model,
        components=[
            ComponentSnapshot(
                component.model,
                component.build_evidence(now),
                {
                    alert.name: _snapshot_incident(component, alert, now)
                    for alert in component.alerts
                },
                component.get_change_order,
            )
            for component in state.components
        ],
        readings={name: sensor.reading_name for name, sensor in state.sensors.items()},
        context={name: value for name, value in state.context_values.items() if value is not None},
        health=health,
        since={
            name: (sensor.finding.start if sensor.finding else sensor.since) + state.wall_offset
            for name, sensor in state.sensors.items()
        },
        elapsed=now - state.origin,
        is_time_independent=False,
    )


def _snapshot_incident(
    component: ComponentState, alert: AlertStateMachine, now: float
) -> IncidentSnapshot:
    findings = component.findings
    seconds_above = 0.0 if alert.above_since is None else now - alert.above_since
    return IncidentSnapshot(
        confirm_remaining=alert.rule.confirm - seconds_above,
        backstop_remaining=min(
            (rule.get_due_estimate(now) for rule in alert.backstops), default=inf
        )
        - now,
        # A healthy sensor is no evidence if it is still in alarm after its finding has ended.
        ignored_sensors={
            name: component.unhealthy.get(name, "already open")
            for name, sensor in component.sensors.items()
            if name in alert.model.sensors and sensor.evidence_state is None
            if component.unhealthy.get(name) != "unknown"
        },
        is_open=alert.incident_id is not None,
        is_acknowledged=alert.acknowledged_until is not None,
        silence_remaining=None if alert.silenced_until is None else alert.silenced_until - now,
        backstop_sensors=alert.get_backstop_sensors(now),
        safety_alarms=[
            name for name, sensor in alert.get_alarms(findings).items() if sensor.traits.is_safety
        ],
    )
