"""Posteriors and their reasons, for hypothetical readings or at a time in a history."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import exp, floor, inf
from typing import TypedDict

from edged.analysis.explanation_text import describe_alert, describe_posterior
from edged.analysis.replay_driver import ReplayDriver
from edged.analysis.scenario import Scenario, parse_scenario
from edged.analysis.simulation import start_simulation
from edged.analysis.snapshot import (
    ComponentSnapshot,
    HomeSnapshot,
    snapshot_engine,
    snapshot_scenario,
)
from edged.config.network import is_tracked
from edged.config.schema import Home
from edged.config.values import YEAR, format_duration, parse_duration
from edged.engine import payloads
from edged.engine.component import CONVERGENCE_TOLERANCE
from edged.engine.engine import Engine
from edged.engine.messages import Message
from edged.engine.times import TimeLike, format_time, to_unix_time
from edged.errors import InputError
from edged.model.attribution import attribute_evidence, select_reported_sensors
from edged.model.component import AlertModel, ComponentModel, build_home_model
from edged.model.evidence import Evidence
from edged.model.posteriors import (
    CausePosterior,
    compute_marginals,
    compute_next_previous,
    reaches_threshold,
)

MAX_REPORTED_QUIET_COUNT = 40
MAX_STEP_COUNT = 200_000
MAX_DURATION_SECONDS = YEAR


class AlertExplanation(TypedDict):
    posterior: float | None  # None for impossible evidence
    prior: float
    threshold: float
    active: bool
    why: str
    evidence: list[payloads.Evidence]


@dataclass
class Explanation:
    """The result of `what_if` and `believed_at`. The attribute names are public API."""

    causes: dict[str, CausePosterior] = field(default_factory=dict)
    alerts: dict[str, AlertExplanation] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)
    context: dict[str, str] = field(default_factory=dict)
    health: dict[str, str] = field(default_factory=dict)
    evidence_probability: float = 1.0
    impossible: list[str] = field(default_factory=list)  # causes whose evidence is impossible


def what_if(
    home: Home,
    given: Mapping[str, object],
    after: float | str | None = None,
    ahead: float | str | None = None,
) -> Explanation:
    """Return the time-independent posteriors, or the engine's once `given` has held for `after`.

    With `ahead`, return a forecast of the tracked causes that much later.
    """
    if after is None:
        snapshot = snapshot_scenario(build_home_model(home), parse_scenario(home, given))
    else:
        snapshot = _advance_and_snapshot(start_simulation(home, given), _to_seconds(after, home))
    return _explain(snapshot) if ahead is None else _forecast(snapshot, _to_seconds(ahead, home))


def believed_at(
    home: Home,
    messages: Iterable[Message],
    at: TimeLike | None = None,
    ahead: float | str | None = None,
) -> Explanation:
    """Return the engine's posteriors at time `at`, or by default after the last of `messages`."""
    end = None if at is None else to_unix_time(at)
    driver = None
    for message in messages:
        if end is not None and message.time > end:
            if not driver:
                start = format_time(message.time)
                raise InputError(f"the history starts at {start}, after {format_time(end)}")
            break
        if not driver:
            driver = ReplayDriver(Engine(home, message.time, publishes_drift=False), message.time)
        deque(driver.advance_before(message), maxlen=0)
        driver.receive(message)
    if not driver:
        raise InputError("the history is empty")
    snapshot = _advance_and_snapshot(driver, driver.now if end is None else end)
    return _explain(snapshot) if ahead is None else _forecast(snapshot, _to_seconds(ahead, home))


def _advance_and_snapshot(driver: ReplayDriver, time: float) -> HomeSnapshot:
    deque(driver.iterate_until(time), maxlen=0)  # discards the events without storing them
    return snapshot_engine(driver.engine.state, driver.now)


def _explain(snapshot: HomeSnapshot) -> Explanation:
    result = Explanation(
        readings=snapshot.readings, context=snapshot.context, health=snapshot.health
    )
    for component in snapshot.components:
        marginals = compute_marginals(component.model, component.evidence)
        result.causes |= marginals.causes
        result.evidence_probability *= exp(marginals.log_likelihood)
        if marginals.log_likelihood == -inf:
            result.impossible += component.model.causes
        for name, alert in component.model.alerts.items():
            result.alerts[name] = _explain_alert(snapshot, component, alert, marginals.state_count)
    home = snapshot.model.home
    result.causes = {name: result.causes[name] for name in home.causes if name in result.causes}
    result.alerts = {name: result.alerts[name] for name in home.alerts}
    return result


def _explain_alert(
    snapshot: HomeSnapshot, component: ComponentSnapshot, alert: AlertModel, state_count: int
) -> AlertExplanation:
    model, evidence, incident = component.model, component.evidence, component.incidents[alert.name]
    sensors = select_reported_sensors(
        model, evidence, alert, state_count, component.get_change_order, MAX_REPORTED_QUIET_COUNT
    )
    attribution = attribute_evidence(model, evidence, alert, sensors)
    posterior, is_active = attribution.posterior, incident.is_open
    # Without time there is no incident, so an alert is active if it reaches its threshold.
    if snapshot.is_time_independent and posterior is not None:
        is_active = reaches_threshold(posterior, alert.rule.threshold)
    return {
        "posterior": posterior,
        "prior": attribution.prior,
        "threshold": alert.rule.threshold,
        "active": is_active,
        "why": describe_alert(model, alert, evidence, attribution, incident),
        "evidence": [
            {
                "sensor": entry.sensor,
                "state": model.sensors[entry.sensor].get_state_name(entry.state),
                "since": format_time(snapshot.since[entry.sensor]),
                "alone": entry.alone,
                "bayes_factor": entry.bayes_factor,
            }
            for entry in attribution.sensors
        ],
    }


def _forecast(snapshot: HomeSnapshot, ahead: float) -> Explanation:
    """Advance the tracked causes by `ahead` seconds, with no readings and a constant context."""
    if not any(component.model.tracked for component in snapshot.components):
        raise InputError("no cause is tracked, so nothing can be forecast; give one a `memory`")
    present, step, elapsed = _explain(snapshot), snapshot.model.home.step, snapshot.elapsed
    step_count = floor((elapsed + ahead) / step + 1e-9) - floor(elapsed / step + 1e-9)
    if not step_count or present.impossible:
        return present
    future = snapshot_scenario(snapshot.model, Scenario(snapshot.context, {}))
    components = []
    for current, later in zip(snapshot.components, future.components, strict=True):
        evidence = later.evidence
        if current.model.tracked:
            previous = compute_next_previous(current.model, current.evidence)
            evidence = _predict(current.model, evidence._replace(previous=previous), step_count - 1)
        components.append(later._replace(evidence=evidence))
    forecast = _explain(future._replace(components=components))
    for alert in forecast.alerts.values():
        alert["why"] = describe_posterior(alert["posterior"] or 0.0, alert["threshold"])
    return replace(present, causes=forecast.causes, alerts=forecast.alerts)


def _predict(model: ComponentModel, evidence: Evidence, step_count: int) -> Evidence:
    """Return `evidence` after `step_count` steps, stopping early once the joint has converged."""
    for _ in range(step_count):
        before, after = evidence.previous, compute_next_previous(model, evidence)
        evidence = evidence._replace(previous=after)
        if before and after:
            changes = (abs(old - new) for old, new in zip(before, after, strict=True))
            if max(changes) <= CONVERGENCE_TOLERANCE:
                break
    return evidence


def _to_seconds(duration: float | str, home: Home) -> float:
    seconds = parse_duration(duration if isinstance(duration, str) else f"{duration}s")
    limit = MAX_DURATION_SECONDS
    if any(map(is_tracked, home.causes.values())):
        limit = min(limit, MAX_STEP_COUNT * home.step)
    if seconds > limit:
        raise InputError(
            f"{format_duration(seconds)} is too long; the maximum is {format_duration(limit)}"
        )
    return seconds
