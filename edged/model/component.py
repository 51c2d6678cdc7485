"""A validated home compiled for inference: its causes, sensors, alerts and connected components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import expm1, inf

from edged.config.kinds import KindTraits, get_traits
from edged.config.network import (
    PRESENT,
    AlertEvent,
    Component,
    build_alert_event,
    find_components,
    get_ancestor_causes,
    get_detected_causes,
    get_table_rows,
    is_tracked,
    to_distribution,
)
from edged.config.schema import PREVIOUS, Alert, BackstopRule, Cause, Home, Sensor
from edged.config.values import HOUR
from edged.inference.elimination_plan import Sizes
from edged.inference.graph import compute_logs
from edged.inference.junction_tree import Scope

# A contact's alarm has no duration, so with a `hold` of zero it would never be evidence.
MIN_EDGE_HOLD_SECONDS = 1.0
# exp(-500) is still a positive float. Past it, a stuck sensor would be impossible evidence.
MAX_LIFETIME_COUNT = 500
# An explanation that has decayed to e^-60 of the longest-lasting one is negligible.
NEGLIGIBLE_LIFETIME_COUNT = 60

# A sensor's probability of detecting a cause, and its `responds_within` in seconds.
Response = tuple[float, float]


@dataclass(frozen=True, eq=False, slots=True)
class SensorProfile:
    """The noisy-OR of a sensor. Equal sensors share one, so their alarms are counted together."""

    causes: tuple[str, ...]
    responses: tuple[Response, ...]
    probabilities: tuple[float, ...]  # those of `responses`
    false_alarm: float
    lasts: tuple[float, ...]
    decay_terms: tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False, slots=True)
class SensorModel:
    name: str
    spec: Sensor
    traits: KindTraits
    hold: float
    # The noisy-OR parents, and the response to each.
    causes: tuple[str, ...]
    responses: tuple[Response, ...]
    false_alarm: float
    # The mean alarm duration under each of `causes`, then of a false alarm if there is one.
    lasts: tuple[float, ...]
    # For each finite entry of `lasts`: its decay rate, and the seconds until it is negligible.
    decay_terms: tuple[tuple[float, float], ...]
    # For a sensor with a table: the log probability of each state under each row.
    columns: tuple[list[float], ...]
    # The causes that it detects directly, through its table or through other causes.
    ancestors: frozenset[str]
    profile: SensorProfile

    @property
    def state_count(self) -> int:
        return len(self.spec.states or ()) or 2

    def get_state_name(self, state: int) -> str:
        return (self.spec.states or ("clear", "alarm"))[state]


@dataclass(frozen=True, eq=False, slots=True)
class CauseModel:
    name: str
    spec: Cause
    # Indexed by prior row: 0 is the plain prior, and the `when` entries follow.
    priors: tuple[tuple[float, ...], ...]
    tables: tuple[list[float], ...]
    table_scope: tuple[str, ...]
    # The names of the sensors that detect it directly, grouped by equal response.
    sensor_groups: Mapping[Response, tuple[str, ...]]
    # For a cause with `when`: every sensor that has it among its ancestors.
    dependent_sensors: Mapping[str, None]

    def select_prior_row(self, context: Mapping[str, str | None]) -> int:
        """Return the row of the first `when` entry that `context` matches, or 0."""
        for row, entry in enumerate(self.spec.when, 1):
            if matches_conditions(entry.conditions, context):
                return row
        return 0


@dataclass(frozen=True, eq=False, slots=True)
class BackstopModel:
    rule: BackstopRule
    sensors: frozenset[str]
    key: str  # of the rule's saved state, unchanged by edits of its sensors and durations


@dataclass(frozen=True, eq=False, slots=True)
class AlertModel:
    name: str
    rule: Alert
    event: AlertEvent
    # The sensors that a cause of the event can set off.
    sensors: frozenset[str]
    # Those of them that need no corroboration: with none of these, the alert is unprotected.
    primary_sensors: frozenset[str]
    # The rule that `backstop` stands for, then those of `backstop_rules`.
    backstops: tuple[BackstopModel, ...]


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class ComponentModel:
    """Causes, sensors and alerts that are independent of all others in the home."""

    causes: Mapping[str, CauseModel]
    sensors: Mapping[str, SensorModel]
    alerts: Mapping[str, AlertModel]
    sizes: Sizes
    tracked: tuple[str, ...]
    # The causes that are in every factor graph, because they have no closed form at rest.
    core: tuple[str, ...]
    # The scope of each alert's event, in the order of `alerts`.
    event_scopes: tuple[Scope, ...]
    context_names: tuple[str, ...]


@dataclass(frozen=True, eq=False, slots=True)
class HomeModel:
    home: Home
    causes: Mapping[str, CauseModel]
    # Includes the sensors that detect nothing, which belong to no component.
    sensors: Mapping[str, SensorModel]
    components: tuple[ComponentModel, ...]


def matches_conditions(
    conditions: Mapping[str, tuple[str, ...]], context: Mapping[str, str | None]
) -> bool:
    """Whether each named context has one of its listed values. An unknown one matches nothing."""
    return all(context.get(name) in values for name, values in conditions.items())


def build_home_model(home: Home) -> HomeModel:
    sensors = {name: _build_sensor(home, name) for name in home.sensors}
    groups: dict[str, dict[Response, list[str]]] = {name: {} for name in home.causes}
    dependents: dict[str, list[str]] = {name: [] for name in home.causes}
    for name, sensor in sensors.items():
        for cause, response in zip(sensor.causes, sensor.responses, strict=True):
            groups[cause].setdefault(response, []).append(name)
        for cause in sensor.ancestors:
            if home.causes[cause].when:
                dependents[cause].append(name)
    causes = {
        name: _build_cause(home, name, groups[name], dependents[name]) for name in home.causes
    }
    components = tuple(
        _build_component(home, component, causes, sensors) for component in find_components(home)
    )
    return HomeModel(home, causes, sensors, components)


def _build_sensor(home: Home, name: str) -> SensorModel:
    spec = home.sensors[name]
    traits = get_traits(spec.kind)
    hold = home.window if spec.hold is None else spec.hold
    causes = get_detected_causes(spec)
    lasts = [home.causes[cause].lasts or inf for cause in causes]
    false_alarm = spec.false_alarm.compute_prior(home.window) if spec.false_alarm else 0.0
    assert isinstance(false_alarm, float)
    if spec.false_alarm and false_alarm:
        lasts.append(spec.false_alarm.lasts or inf)
    rows = get_table_rows(home, spec) if spec.table else []
    responses = tuple((spec.detects[cause], spec.responds_within) for cause in causes)
    profile = _get_profile(causes, responses, false_alarm, tuple(lasts))
    return SensorModel(
        name=name,
        spec=spec,
        traits=traits,
        hold=max(hold, MIN_EDGE_HOLD_SECONDS) if traits.is_edge_triggered else hold,
        causes=profile.causes,
        responses=profile.responses,
        false_alarm=false_alarm,
        lasts=profile.lasts,
        decay_terms=profile.decay_terms,
        columns=tuple(compute_logs(column) for column in zip(*rows, strict=True)),
        ancestors=_intern_names(frozenset(get_ancestor_causes(home, spec))),
        profile=profile,
    )


@lru_cache(maxsize=1024)
def _intern_names(names: frozenset[str]) -> frozenset[str]:
    return names


@lru_cache(maxsize=1024)
def _get_profile(
    causes: tuple[str, ...],
    responses: tuple[Response, ...],
    false_alarm: float,
    lasts: tuple[float, ...],
) -> SensorProfile:
    decay_terms = tuple(
        (1 / mean, _compute_decay_horizon(mean, max(lasts))) for mean in lasts if mean < inf
    )
    probabilities = tuple(probability for probability, _ in responses)
    return SensorProfile(causes, responses, probabilities, false_alarm, lasts, decay_terms)


def _compute_decay_horizon(mean: float, max_mean: float) -> float:
    relative_rate = (1 / mean - 1 / max_mean) or 1 / mean
    return min(NEGLIGIBLE_LIFETIME_COUNT / relative_rate, MAX_LIFETIME_COUNT * max_mean)


def _build_cause(
    home: Home, name: str, groups: Mapping[Response, list[str]], dependents: Iterable[str]
) -> CauseModel:
    spec = home.causes[name]
    priors = tuple(to_distribution(rate.compute_prior(home.window)) for rate in (spec, *spec.when))
    if spec.given:
        scope = (*spec.given, name)
        tables = [compute_logs(entry for row in get_table_rows(home, spec) for entry in row)]
    elif spec.memory:
        scope = (PREVIOUS + name, name)
        tables = [_build_transition_table(prior, home.step / spec.memory) for prior in priors]
    else:
        scope = (name,)
        tables = [compute_logs(prior) for prior in priors]
    sensor_groups = {response: tuple(names) for response, names in groups.items()}
    return CauseModel(
        name, spec, priors, tuple(tables), scope, sensor_groups, dict.fromkeys(dependents)
    )


def _build_transition_table(prior: tuple[float, ...], step_over_memory: float) -> list[float]:
    redraw_probability = -expm1(-step_over_memory)
    return compute_logs(
        redraw_probability * probability + (1 - redraw_probability) * (before == after)
        for before in range(len(prior))
        for after, probability in enumerate(prior)
    )


def _build_component(
    home: Home,
    component: Component,
    all_causes: Mapping[str, CauseModel],
    all_sensors: Mapping[str, SensorModel],
) -> ComponentModel:
    causes = {name: all_causes[name] for name in component.causes}
    sensors = {name: all_sensors[name] for name in component.sensors}
    alerts = {name: _build_alert(home, name, sensors) for name in component.alerts}
    conditions = (entry.conditions for cause in causes.values() for entry in cause.spec.when)
    return ComponentModel(
        causes=causes,
        sensors=sensors,
        alerts=alerts,
        sizes=component.sizes(home),
        tracked=tuple(sorted(name for name in causes if is_tracked(home.causes[name]))),
        core=_find_core_causes(causes, sensors, alerts),
        event_scopes=tuple((alert.event.variable,) for alert in alerts.values()),
        context_names=tuple(dict.fromkeys(name for entry in conditions for name in entry)),
    )


def _build_alert(home: Home, name: str, sensors: Mapping[str, SensorModel]) -> AlertModel:
    alert, event = home.alerts[name], build_alert_event(home, name)
    own = [s for s in sensors.values() if not event.terms.keys().isdisjoint(s.ancestors)]
    names = frozenset(sensor.name for sensor in own)
    critical = [s for s in own if s.traits.is_safety_critical and not s.spec.states]
    primary = frozenset(sensor.name for sensor in critical if sensor.spec.min_readings == 1)
    backstops: list[BackstopModel] = []
    counts: dict[str, int] = {}
    if alert.backstop is not None and alert.backstop != inf:
        within = max(HOUR, 2 * alert.backstop)
        plain = BackstopRule.model_construct(duration=alert.backstop, within=within)
        for rule in (plain, *alert.backstop_rules):
            if members := names.intersection(rule.sensors or (sensor.name for sensor in critical)):
                pattern = rule.signal, rule.trips, rule.distinct, rule.triggered, rule.duration > 0
                identity = "/".join(map(str, (*pattern, *sorted(rule.conditions.items()))))
                counts[identity] = counts.get(identity, 0) + 1
                backstops.append(BackstopModel(rule, members, f"{identity}/{counts[identity]}"))
    return AlertModel(name, alert, event, names, primary or names, tuple(backstops))


def _find_core_causes(
    causes: Mapping[str, CauseModel],
    sensors: Mapping[str, SensorModel],
    alerts: Mapping[str, AlertModel],
) -> tuple[str, ...]:
    names = [name for sensor in sensors.values() for name in sensor.spec.given]
    for name, cause in causes.items():
        if cause.spec.given or is_tracked(cause.spec):
            names += [name, *(parent.removeprefix(PREVIOUS) for parent in cause.spec.given)]
    for alert in alerts.values():
        for name, states in alert.event.terms.items():
            cause = causes[name]
            is_poolable = states == PRESENT and not cause.spec.states and min(cause.priors)[0] > 0
            if len(alert.event.terms) == 1 or not is_poolable:
                names.append(name)
    return tuple(dict.fromkeys(names))
