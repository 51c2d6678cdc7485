"""The posterior of one alert when some sensors change state at time 0 and the rest stay idle."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import exp, inf, prod

from edged.analysis.check.contexts import Context, ContextSet, enumerate_contexts
from edged.config.network import Component, find_components
from edged.config.schema import Home
from edged.inference.elimination_plan import LOG_IMPOSSIBLE_THRESHOLD
from edged.inference.graph import FactorGraph
from edged.model.component import SensorModel, build_home_model, matches_conditions
from edged.model.evidence import ALARM, QUIET, Evidence, Observation, select_prior_rows
from edged.model.factor_graph_builder import ComponentFactorGraph
from edged.model.posteriors import Posterior, normalize_joint, split_event_weights, to_posterior

# The state index of each sensor that is not in its idle state. None means offline.
Pattern = Mapping[SensorModel, int | None]
# A sensor and one of its non-idle states.
Signal = tuple[SensorModel, int]
# The log joint distribution of the tracked causes, as in `Evidence.previous`.
TrackedJoint = Sequence[float] | None

MAX_CONTEXT_COUNT = 12
MAX_LARGE_MODEL_CONTEXT_COUNT = 4
# A model with at most this many patterns is small, and all of its patterns are enumerated.
MAX_ENUMERATED_PATTERN_COUNT = 64
MAX_STEP_COUNT = 2000
CONVERGENCE_TOLERANCE = 1e-5

# The engine opens no incident on impossible evidence.
_IMPOSSIBLE_POSTERIOR = Posterior(0.0, -inf)


def extract_component(home: Home, component: Component, alerts: tuple[str, ...] = ()) -> Home:
    """Return a home with only the causes and sensors of `component`, and only `alerts`."""
    return home.model_copy(
        update={
            "causes": {name: home.causes[name] for name in component.causes},
            "sensors": {name: home.sensors[name] for name in component.sensors},
            "alerts": {name: home.alerts[name] for name in alerts},
        }
    )


def build_evaluators(home: Home) -> Iterator["AlertEvaluator"]:
    components = {
        alert: component for component in find_components(home) for alert in component.alerts
    }
    for alert in home.alerts:
        yield AlertEvaluator(extract_component(home, components[alert], (alert,)))


class AlertEvaluator:
    """Converts patterns to `Evidence` for a `home` that has exactly one alert."""

    def __init__(self, home: Home) -> None:
        self.home = home
        # Removing the other alerts may have split the component that their events joined.
        (self.model,) = (model for model in build_home_model(home).components if model.alerts)
        (self.alert,) = self.model.alerts.values()
        self.sensors = list(self.model.sensors.values())
        # The sensors that the event can set off, as an ordered set.
        self.alert_sensors = dict.fromkeys(
            sensor for sensor in self.sensors if sensor.name in self.alert.sensors
        )
        self.related_causes = {cause for sensor in self.alert_sensors for cause in sensor.ancestors}
        # Factors evaluated plus sensor states changed so far: the unit of the search budgets.
        self.cost = 0
        group = home.interconnected
        self._interconnected = frozenset(group.sensors if group else ())
        classes: dict[object, list[SensorModel]] = {}
        for sensor in self.sensors:
            classes.setdefault(self._get_class_key(sensor), []).append(sensor)
        # The sensors of one class are interchangeable: swapping two changes no result.
        self.sensor_classes = list(classes.values())
        self.class_indices = {
            sensor: index for index, members in enumerate(self.sensor_classes) for sensor in members
        }
        self._all_unknown = frozenset(self.model.sensors)
        self._prior_rows: dict[object, dict[str, int]] = {}
        self.idle_states = {sensor: self._find_idle_state(sensor) for sensor in self.sensors}
        self._idle_observations = {
            sensor.name: Observation(state)
            for sensor, state in self.idle_states.items()
            if sensor.columns
        }
        pattern_count = prod(sensor.state_count for sensor in self.sensors)
        self.is_small = pattern_count <= MAX_ENUMERATED_PATTERN_COUNT
        self._last_pattern: Pattern = {}
        self._idle_joints: dict[object, TrackedJoint] = {}
        # The joint after each step, for the most recently evaluated context and pattern.
        self._trajectory: list[TrackedJoint] = []
        self._trajectory_key: object = None
        self._has_converged = False

    def _get_class_key(self, sensor: SensorModel) -> object:
        spec = sensor.spec
        if sensor.columns:
            return sensor
        return (
            (sensor.causes, sensor.responses, sensor.false_alarm, sensor.lasts, sensor.hold),
            (spec.kind, spec.placement, spec.delay, spec.min_readings, spec.is_numeric),
            (spec.tamper is None, sensor.name in self._interconnected),
            tuple(sensor.name in backstop.sensors for backstop in self.alert.backstops),
        )

    def _find_idle_state(self, sensor: SensorModel) -> int:
        """Return quiet for a yes/no sensor, and otherwise the state with the highest prior."""
        if not sensor.spec.states:
            return QUIET

        def compute_log_weight(state: int) -> float:
            evidence = Evidence({sensor.name: Observation(state)}, self._all_unknown)
            return ComponentFactorGraph(self.model, evidence).graph.compute_marginals(((),))[0][0]

        return max(range(sensor.state_count), key=compute_log_weight)

    def get_pattern_key(self, context: Context, pattern: Pattern) -> object:
        """Return a key that is equal for patterns that differ only by interchangeable sensors."""
        pairs = self._remove_echoes(context, pattern).items()
        counts = Counter((self.class_indices[s], state, pattern[s]) for s, state in pairs)
        return frozenset(counts.items())

    def select_representatives(
        self, sensors: Iterable[SensorModel], count: int
    ) -> list[SensorModel]:
        """Return `sensors` with at most `count` of each class."""
        counts: Counter[int] = Counter()
        selected = []
        for sensor in sensors:
            counts[self.class_indices[sensor]] += 1
            if counts[self.class_indices[sensor]] <= count:
                selected.append(sensor)
        return selected

    def list_signals(self, sensors: Iterable[SensorModel]) -> list[Signal]:
        return [
            (sensor, state)
            for sensor in sensors
            for state in range(sensor.state_count)
            if state != self.idle_states[sensor]
        ]

    def enumerate_patterns(self) -> Iterator[Pattern]:
        """Yield every combination of sensor states. Call only if `is_small`."""
        for states in product(*(range(sensor.state_count) for sensor in self.sensors)):
            yield self.to_pattern(states)

    def to_pattern(self, states: Iterable[int]) -> dict[SensorModel, int]:
        """Return the non-idle entries of `states`, which has one for each of `self.sensors`."""
        pairs = zip(self.idle_states.items(), states, strict=True)
        return {sensor: state for (sensor, idle_state), state in pairs if state != idle_state}

    @cached_property
    def context_set(self) -> ContextSet:
        if self.is_small:
            return enumerate_contexts(self.model.causes.values(), MAX_CONTEXT_COUNT)
        return self._enumerate_contexts(self.related_causes, MAX_LARGE_MODEL_CONTEXT_COUNT)

    def list_sensor_contexts(self, sensor: SensorModel) -> list[Context]:
        """Return all contexts or, if there are too many, those that affect `sensor`'s causes."""
        if self.context_set.is_complete:
            return self.context_set.contexts
        return self._enumerate_contexts(sensor.ancestors, MAX_CONTEXT_COUNT).contexts

    def _enumerate_contexts(self, cause_names: Iterable[str], max_count: int) -> ContextSet:
        names = {*cause_names, *self.model.core}
        causes = (cause for name, cause in self.model.causes.items() if name in names)
        return enumerate_contexts(causes, max_count)

    def build_prior_evidence(self, context: Context) -> Evidence:
        """Return the evidence in which only `context` is known."""
        return Evidence({}, self._all_unknown, self._get_prior_rows(context))

    def _get_prior_rows(self, context: Context) -> dict[str, int]:
        if (key := tuple(context.items())) not in self._prior_rows:
            self._prior_rows[key] = select_prior_rows(self.model, context)
        return self._prior_rows[key]

    def compute_posterior(self, context: Context, pattern: Pattern, time: float) -> Posterior:
        """Return the posterior after `pattern` has held for `time` seconds."""
        previous = self._compute_joint(context, pattern, time) if self.model.tracked else None
        evidence = self._build_timed_evidence(context, pattern, time, previous)
        logs = self._solve(ComponentFactorGraph(self.model, evidence).graph)
        return to_posterior(self.alert.event, logs) or _IMPOSSIBLE_POSTERIOR

    def is_event_possible(self, context: Context) -> bool:
        return self.compute_posterior(context, dict.fromkeys(self.sensors), 0.0).probability > 0

    def has_converged(self, time: float) -> bool:
        """Whether steps after `time` change nothing, for the most recently evaluated pattern."""
        return not self.model.tracked or (
            self._has_converged and time >= (len(self._trajectory) - 1) * self.home.step
        )

    def build_window_graph(
        self,
        context: Context,
        pattern: Pattern,
        min_durations: Mapping[SensorModel, float],
        complete: bool = False,
    ) -> FactorGraph:
        """Return the graph of a window with exactly `pattern`, lasting at least `min_durations`."""
        evidence = self._build_evidence(context, pattern, min_durations, {})
        return ComponentFactorGraph(self.model, evidence, complete=complete).graph

    def compute_event_weights(self, graph: FactorGraph) -> tuple[float, float]:
        """Return the log weights of the evidence without the event and with it."""
        return split_event_weights(self.alert.event, self._solve(graph))

    def _solve(self, graph: FactorGraph) -> list[float]:
        self.cost += len(graph.scopes)
        return graph.compute_marginals(((self.alert.event.variable,),))[0]

    def _build_timed_evidence(
        self, context: Context, pattern: Pattern, time: float, previous: TrackedJoint
    ) -> Evidence:
        counted, durations, ages = dict(pattern), {}, {}
        for sensor, state in pattern.items():
            age = ages[sensor] = time - get_start_time(sensor, state)
            if age < 0 or time >= self.get_expiry_time(sensor, state):
                counted[sensor] = None
            elif not sensor.traits.is_edge_triggered:
                durations[sensor] = age
        return self._build_evidence(
            context, self._remove_echoes(context, counted), durations, ages, previous
        )

    def get_expiry_time(self, sensor: SensorModel, state: int | None) -> float:
        """Return when `state` stops being evidence: after `hold` for an edge-triggered alarm."""
        is_edge = state and sensor.traits.is_edge_triggered and not sensor.spec.states
        return get_start_time(sensor, state) + sensor.hold if is_edge else inf

    def collect_change_times(self, pattern: Pattern) -> set[float]:
        """Return the times after 0 at which an alarm becomes evidence or stops being evidence."""
        times = {self.get_expiry_time(*item) for item in pattern.items()}
        return times.union(get_start_time(*item) for item in pattern.items()) - {0.0, inf}

    def _remove_echoes(self, context: Context, pattern: Pattern) -> Pattern:
        """Interconnected detectors that start together are one piece of evidence."""
        group = self.home.interconnected
        if not (group and len(pattern) > 1 and matches_conditions(group.conditions, context)):
            return pattern
        alarms = [
            s for s, state in pattern.items() if state == ALARM and s.name in self._interconnected
        ]
        return {**pattern, **dict.fromkeys(sorted(alarms, key=lambda sensor: sensor.name)[1:])}

    def _build_evidence(
        self,
        context: Context,
        pattern: Pattern,
        durations: Mapping[SensorModel, float],
        ages: Mapping[SensorModel, float],
        previous: TrackedJoint = None,
    ) -> Evidence:
        self._count_state_changes(pattern)
        observations, unknown = dict(self._idle_observations), []
        for sensor, state in pattern.items():
            if state is None:
                observations.pop(sensor.name, None)
                unknown.append(sensor.name)
            else:
                duration, age = durations.get(sensor, 0.0), ages.get(sensor, inf)
                observations[sensor.name] = Observation(state, duration, age)
        prior_rows = self._get_prior_rows(context)
        return Evidence(observations, frozenset(unknown), prior_rows, previous=previous)

    def _count_state_changes(self, pattern: Pattern) -> None:
        if pattern != self._last_pattern:
            self.cost += len({sensor for sensor, _ in pattern.items() ^ self._last_pattern.items()})
            self._last_pattern = dict(pattern)

    def _compute_joint(self, context: Context, pattern: Pattern, time: float) -> TrackedJoint:
        """Return the joint at `time`, starting from the steady state with every sensor idle."""
        context_key = tuple(context.items())
        if context_key not in self._idle_joints:
            self._trajectory, self._has_converged = [None], False
            self._extend_trajectory(context, {}, inf)
            self._idle_joints[context_key] = self._trajectory[-1]
        if self._trajectory_key != (context_key, pattern):
            self._trajectory, self._has_converged = [self._idle_joints[context_key]], False
            self._trajectory_key = context_key, dict(pattern)
        step_count = time / self.home.step
        self._extend_trajectory(context, pattern, step_count)
        return self._trajectory[min(int(step_count), len(self._trajectory) - 1)]

    def _extend_trajectory(self, context: Context, pattern: Pattern, step_count: float) -> None:
        trajectory, step = self._trajectory, self.home.step
        last_expiry_time = max(self.collect_change_times(pattern), default=0.0)
        while len(trajectory) <= step_count and not self._has_converged:
            before, time = trajectory[-1], len(trajectory) * step
            # A step ends just before anything else that happens at the same instant.
            evidence = self._build_timed_evidence(context, pattern, time - 1e-9 * step, before)
            graph = ComponentFactorGraph(self.model, evidence).graph
            self.cost += len(graph.scopes)
            trajectory.append(
                normalize_joint(graph.compute_marginals((self.model.tracked,))[0])[0] or before
            )
            is_steady = time > last_expiry_time and _is_close(before, trajectory[-1])
            self._has_converged = is_steady or len(trajectory) > MAX_STEP_COUNT


def get_start_time(sensor: SensorModel, state: int | None) -> float:
    """Return when `state` becomes evidence: after `for`, for an alarm."""
    return sensor.spec.delay if state and not sensor.spec.states else 0.0


def get_onset_time(pattern: Pattern) -> float:
    """Return when all of `pattern` has become evidence."""
    return max((get_start_time(*item) for item in pattern.items()), default=0.0)


def _is_close(before: TrackedJoint, after: TrackedJoint) -> bool:
    if before is None or after is None:
        return before is after
    return all(
        abs(old - new) < CONVERGENCE_TOLERANCE
        or (new <= old and exp(old) < 1e-15)
        or max(old, new) < LOG_IMPOSSIBLE_THRESHOLD
        for old, new in zip(before, after, strict=True)
    )
