"""A validated home as a Bayesian network: its tables, alert events and connected components."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from edged.config.schema import PREVIOUS, Cause, CptConfig, Home, Sensor
from edged.config.values import ON, YES_NO, normalize_text
from edged.inference.elimination_plan import Sizes
from edged.inference.graph import CAUSES_PER_LINK, FactorGraph
from edged.inference.junction_tree import JunctionTree, Scope, StateLimitExceededError, Variable

MAX_STATE_COUNT = 1 << 20
PRESENT = frozenset({1})


def get_state_names(entry: CptConfig) -> tuple[str, ...]:
    return entry.states or ("false", "true")


@lru_cache(maxsize=256)
def get_state_indices(states: tuple[str, ...] | None) -> dict[str, int]:
    """Map each normalized spelling of a state to its index. `states=None` means binary."""
    if states is None:
        return {word: int(meaning == ON) for word, meaning in YES_NO.items()}
    return {normalize_text(state): index for index, state in enumerate(states)}


def get_state_index(entry: CptConfig, text: str) -> int | None:
    return get_state_indices(entry.states).get(text)


def to_distribution(probability: float | tuple[float, ...]) -> tuple[float, ...]:
    return probability if isinstance(probability, tuple) else (1 - probability, probability)


def get_table_rows(home: Home, entry: CptConfig) -> list[tuple[float, ...]]:
    """Return one distribution per combination of parent states; the last parent varies fastest."""
    parents = [get_state_indices(home.causes[n.removeprefix(PREVIOUS)].states) for n in entry.given]
    ordered = sorted(entry.table, key=lambda row: list(map(dict.__getitem__, parents, row.given)))
    return [to_distribution(row.chance) for row in ordered]


def get_ancestor_causes(home: Home, sensor: Sensor) -> set[str]:
    """Return the causes that `sensor` depends on, directly or through other causes."""
    return include_ancestors(home, [*sensor.given, *get_detected_causes(sensor)])


def include_ancestors(home: Home, causes: Iterable[str]) -> set[str]:
    ancestors: set[str] = set()
    pending = list(causes)
    while pending:
        name = pending.pop().removeprefix(PREVIOUS)
        if name in home.causes and name not in ancestors:
            ancestors.add(name)
            pending += home.causes[name].given
    return ancestors


def is_tracked(cause: Cause) -> bool:
    return cause.memory is not None or cause.initial is not None


class AlertEvent(NamedTuple):
    """The disjunction of `terms`, which maps each cause to its matching state indices."""

    terms: dict[str, frozenset[int]]
    variable: Variable
    states: frozenset[int]


def build_alert_event(home: Home, alert: str) -> AlertEvent:
    terms: dict[str, frozenset[int]] = {}
    for name, state in home.get_event_terms(alert):
        index = (
            1
            if state is None
            else get_state_indices(home.causes[name].states)[normalize_text(state)]
        )
        terms[name] = terms.get(name, frozenset()) | {index}
    if len(terms) == 1:
        return AlertEvent(terms, *next(iter(terms.items())))
    # Same order as get_detected_causes, which keeps the treewidth of the noisy-OR chains low.
    return AlertEvent(dict(sorted(terms.items())), ("any", alert), PRESENT)


@dataclass
class Component:
    """A connected component of the network, which is independent of all other components."""

    causes: list[str] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)

    def sizes(self, home: Home) -> Sizes:
        multi_state_sizes = [
            (name, len(s)) for name in self.causes if (s := home.causes[name].states)
        ]
        return (*multi_state_sizes, *((PREVIOUS + name, size) for name, size in multi_state_sizes))


def find_components(home: Home) -> list[Component]:
    groups = {name: [name] for name in home.causes}

    def merge_groups(names: Iterable[str]) -> None:
        distinct = {id(groups[name]): groups[name] for name in names}
        *smaller, largest = sorted(distinct.values(), key=len) or [[]]
        for group in smaller:
            largest += group
            groups.update(dict.fromkeys(group, largest))

    for name, cause in home.causes.items():
        merge_groups([name, *(parent.removeprefix(PREVIOUS) for parent in cause.given)])
    sensors = {name: [*s.detects, *s.given] for name, s in home.sensors.items()}
    alerts = {name: [cause for cause, _ in home.get_event_terms(name)] for name in home.alerts}
    for names in (*sensors.values(), *alerts.values()):
        merge_groups(names)

    components: dict[int, Component] = {}
    for name in home.causes:
        components.setdefault(id(groups[name]), Component()).causes.append(name)
    for name, names in sensors.items():
        if names:
            components[id(groups[names[0]])].sensors.append(name)
    for name, names in alerts.items():
        components[id(groups[names[0]])].alerts.append(name)
    return list(components.values())


def get_detected_causes(sensor: Sensor) -> tuple[str, ...]:
    """Return the causes sorted, so that noisy-OR chains share an order and treewidth stays low."""
    return tuple(sorted(name for name, probability in sensor.detects.items() if probability > 0))


def find_intractable_causes(home: Home, component: Component) -> list[str]:
    """Return the causes that exceed MAX_STATE_COUNT when every sensor is in alarm, if any."""
    sizes = dict(component.sizes(home))
    sensors = [home.sensors[name] for name in component.sensors]
    events = [build_alert_event(home, name) for name in component.alerts]
    noisy_ors = FactorGraph()
    # Sensors with the same causes share a factor, up to CAUSES_PER_LINK; others need a chain each.
    inputs = list(map(get_detected_causes, sensors))
    chains = [causes for causes in inputs if len(causes) > CAUSES_PER_LINK]
    for causes in (*dict.fromkeys(c for c in inputs if len(c) <= CAUSES_PER_LINK), *chains):
        noisy_ors.add_noisy_or(causes, [1.0] * len(causes), 0.0)
    for event in events:
        if len(event.terms) > 1:
            causes = tuple(event.terms)
            noisy_ors.add_noisy_or(causes, [1.0] * len(causes), 0.0, output=event.variable)
    tracked = tuple(name for name in component.causes if is_tracked(home.causes[name]))
    scopes: list[Scope] = [*noisy_ors.scopes, *(sensor.given for sensor in sensors)]
    scopes += [(name, *home.causes[name].given) for name in component.causes]
    scopes += [(name, PREVIOUS + name) for name in tracked]
    scopes.append(tuple(PREVIOUS + name for name in tracked))
    try:
        JunctionTree(scopes, sizes, tracked, MAX_STATE_COUNT)
    except StateLimitExceededError as error:
        # The clique may contain only auxiliary chain variables, so add their adjacent causes.
        clique = set(error.variables)
        hidden = {variable for variable in clique if not isinstance(variable, str)}
        clique.update(v for scope in scopes if not hidden.isdisjoint(scope) for v in scope)
        return [name for name in component.causes if {name, PREVIOUS + name} & clique]
    return []
