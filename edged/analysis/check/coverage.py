"""States in plain words which alarms open an alert and how soon, by running them in the engine."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import combinations_with_replacement, product
from math import inf
from typing import NamedTuple

from edged.analysis import alert_simulator as simulation
from edged.analysis.alert_simulator import AlertSimulator, Step
from edged.analysis.check.alert_evaluator import AlertEvaluator
from edged.analysis.check.contexts import Context
from edged.analysis.check.modes import ModeSet
from edged.analysis.check.nuisance_rates import Delays
from edged.analysis.check.results import CaseKind, CoverageCase, ModeCoverage
from edged.config.kinds import get_traits
from edged.config.schema import Home, Sensor
from edged.engine.wording import format_list
from edged.model.component import SensorModel, matches_conditions

# In a case of two sensors, the second starts this much later, which exceeds the default tolerance
# for interconnected detectors.
SECOND_ALARM_SECONDS = 5.0
TRIP_INTERVAL_SECONDS = 30.0
# With more classes of interchangeable sensors than this, pairs are not tried.
MAX_PAIRED_CLASS_COUNT = 16

_NOUNS_BY_KIND = {
    "smoke": "smoke detector",
    "co": "CO detector",
    "gas": "gas detector",
    "heat": "heat detector",
    "glass": "glass-break sensor",
    "camera": "camera",
}
_NOUNS_BY_PLACEMENT = {
    "door": "outside door",
    "window": "window",
    "bedroom_window": "bedroom window",
    "interior": "inside door",
}

# Sensors that the model and the backstops cannot tell apart.
SensorClass = Sequence[SensorModel]


class _Trial(NamedTuple):
    sensors: tuple[str, ...]  # those that the result stands for
    delay: float


def compute_coverage(
    home: Home,
    evaluator: AlertEvaluator,
    compute_false_alerts: Callable[[Context, Delays], float | None],
) -> list[ModeCoverage]:
    """Return the modes that differ. Only yes/no sensors with a `kind` are described."""
    classes_by_noun: dict[str, list[SensorClass]] = {}
    for members in evaluator.sensor_classes:
        sensor = members[0]
        is_described = sensor.spec.kind and not (sensor.spec.states or sensor.traits.is_rule)
        if is_described and sensor in evaluator.alert_sensors:
            classes_by_noun.setdefault(_get_noun(sensor.spec), []).append(members)
    if not classes_by_noun:
        return []
    # "Any water sensor" would be untrue of a home that has one outside the alert.
    outside = (spec for name, spec in home.sensors.items() if name not in evaluator.alert.sensors)
    shared_nouns = {_get_noun(spec) for spec in outside if spec.placement != "pet_flap"}
    modes = ModeSet(evaluator)
    results: dict[object, tuple[tuple[CoverageCase, ...], float | None]] = {}
    for context in modes.contexts:
        if (key := modes.get_key(context)) not in results:
            results[key] = (), 0.0
            if _can_open(evaluator, context):
                tester = _ModeTester(evaluator, context, classes_by_noun)
                results[key] = (
                    tuple(tester.iterate_cases(shared_nouns)),
                    compute_false_alerts(context, tester.delays),
                )
    entries = [(context, *results[modes.get_key(context)]) for context in modes.contexts]
    coverage = []
    for cases, label in modes.describe_groups([cases for _, cases, _ in entries]).items():
        contexts = [context for context, other, _ in entries if other == cases]
        rates = [rate for _, other, rate in entries if other == cases and rate is not None]
        coverage.append(ModeCoverage(label, contexts, list(cases), max(rates, default=None)))
    return sorted(coverage, key=lambda mode: not mode.cases)


def _can_open(evaluator: AlertEvaluator, context: Context) -> bool:
    backstops = evaluator.alert.backstops
    if any(matches_conditions(backstop.rule.conditions, context) for backstop in backstops):
        return True
    return evaluator.is_event_possible(context)


def _get_noun(spec: Sensor) -> str:
    if get_traits(spec.kind).is_edge_triggered:
        noun = _NOUNS_BY_PLACEMENT.get(spec.placement or "", "contact")
    elif spec.kind == "heat" and spec.is_numeric:
        noun = "thermometer"
    else:
        noun = _NOUNS_BY_KIND.get(spec.kind or "", f"{spec.kind} sensor")
    return f"outdoor {noun}" if spec.placement == "outdoors" else noun


def _add_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _build_usual_steps(sensor: SensorModel, start: float = 0.0) -> list[Step]:
    """An intruder passes a sensor, whereas smoke or water keeps it in alarm."""
    if sensor.traits.is_intrusion:
        return simulation.build_trip_steps(sensor, start)
    return simulation.build_alarm_steps(sensor, start)


def _build_repeated_steps(sensor: SensorModel) -> list[Step]:
    interval = sensor.spec.delay + TRIP_INTERVAL_SECONDS
    starts = (0.0, interval, 2 * interval)
    return [step for start in starts for step in simulation.build_trip_steps(sensor, start)]


def _build_triggered_steps(sensor: SensorModel) -> list[Step]:
    return [*simulation.build_trip_steps(sensor), simulation.build_trigger_step(0.0)]


class _ModeTester:
    def __init__(
        self, evaluator: AlertEvaluator, context: Context, classes: dict[str, list[SensorClass]]
    ) -> None:
        home = evaluator.home
        idle_values = {
            sensor.name: sensor.get_state_name(state)
            for sensor, state in evaluator.idle_states.items()
            if sensor.spec.states
        }
        self._simulator = AlertSimulator(home, evaluator.alert.name, context, idle_values)
        self._classes = classes
        self._is_preset = home.preset is not None  # other homes have their pairs in a table
        self._has_external_panel = bool(home.panel and not home.context[home.panel].is_own_panel)
        self.delays: dict[tuple[SensorModel, ...], float] = {}  # filled by `iterate_cases`
        self._rules = [
            backstop.rule
            for backstop in evaluator.alert.backstops
            if matches_conditions(backstop.rule.conditions, context)
        ]

    def iterate_cases(self, shared_nouns: Container[str]) -> Iterator[CoverageCase]:
        """`shared_nouns` also apply to sensors outside the alert."""
        singles = {
            noun: self._run(classes, _build_usual_steps) for noun, classes in self._classes.items()
        }
        delays = {noun: max(trial.delay for trial in trials) for noun, trials in singles.items()}
        for noun, classes in self._classes.items():
            for members, trial in zip(classes, singles[noun], strict=True):
                # A false alarm has one value, which is no alarm for `min_readings`.
                steps = simulation.build_alarm_steps(members[0], value_count=1)
                needs_values = members[0].spec.min_readings > 1
                self.delays[members[0],] = (
                    self._simulator.run(steps) if needs_values else trial.delay
                )
        pairs = dict(self._iterate_pairs(delays))
        for noun, classes in self._classes.items():
            sensor, one = classes[0][0], _add_article(noun)
            further: list[CoverageCase] = []
            if sensor.traits.is_intrusion and delays[noun] == inf:
                trials = self._run(classes, _build_repeated_steps)
                further += _summarize("three_trips", f"three trips of {one}", trials)
                if not sensor.traits.is_edge_triggered:
                    trials = self._run(classes, simulation.build_alarm_steps)
                    further += _summarize("lasting", f"{one} that stays in alarm", trials)
            two = pairs.pop((noun, noun), [])
            further += two
            is_exhaustive = bool(two) or sum(map(len, classes)) == 1
            description = f"any {noun}"
            if sensor.traits.is_intrusion and min(trial.delay for trial in singles[noun]) == inf:
                if is_exhaustive and all(case.after is None for case in further):
                    description, further = f"{noun}s alone", []
                else:
                    description = f"one trip of {one}"
            yield from _summarize("one", description, singles[noun], noun in shared_nouns)
            yield from further
            if needing_values := [
                members for members in classes if members[0].spec.min_readings > 1
            ]:
                trials = self._run(
                    needing_values, lambda s: simulation.build_alarm_steps(s, 0.0, 1)
                )
                yield from _summarize("one_value", f"a single alarm value from {one}", trials)
        yield from (case for cases in pairs.values() for case in cases if case.after is not None)
        yield from self._iterate_signal_cases(delays)

    def _iterate_signal_cases(self, delays: dict[str, float]) -> Iterator[CoverageCase]:
        if any(rule.signal == "tamper" for rule in self._rules):
            classes = [c for group in self._classes.values() for c in group if c[0].spec.tamper]
            trials = self._run(classes, lambda sensor: [simulation.build_tamper_step(sensor)])
            yield from _summarize("tamper", "tampering", trials)
        if self._has_external_panel and any(rule.triggered for rule in self._rules):
            classes = [
                c for noun, group in self._classes.items() if delays[noun] == inf for c in group
            ]
            trials = self._run(classes, _build_triggered_steps)
            yield from _summarize(
                "triggered", "any other trip while the panel is triggered", trials
            )

    def _iterate_pairs(
        self, delays: dict[str, float]
    ) -> Iterator[tuple[tuple[str, str], list[CoverageCase]]]:
        """Yield the pairs of nouns that alert sooner than either alone, or else never alert."""
        class_count = sum(map(len, self._classes.values()))
        if not self._is_preset or class_count > MAX_PAIRED_CLASS_COUNT:
            return
        for nouns in combinations_with_replacement(self._classes, 2):
            first, second = (self._classes[noun] for noun in nouns)
            alone = min(delays[noun] for noun in nouns)
            is_intrusion = first[0][0].traits.is_intrusion and second[0][0].traits.is_intrusion
            if alone <= SECOND_ALARM_SECONDS or (is_intrusion and alone < inf):
                continue
            pairs = [
                *product(first, second),
                *(product(second, first) if first is not second else ()),
            ]
            trials = [self._run_pair(a, b) for a, b in pairs if a is not b or len(a) > 1]
            if trials and (alone == inf or max(trial.delay for trial in trials) < alone):
                description = " and ".join(map(_add_article, nouns))
                description = f"two {nouns[0]}s" if first is second else description
                yield nouns, _summarize_pairs(description, trials)

    def _run(
        self, classes: Sequence[SensorClass], build_steps: Callable[[SensorModel], list[Step]]
    ) -> list[_Trial]:
        return [
            _Trial(tuple(s.name for s in members), self._simulator.run(build_steps(members[0])))
            for members in classes
        ]

    def _run_pair(self, first: SensorClass, second: SensorClass) -> _Trial:
        steps = _build_usual_steps(first[0]) + _build_usual_steps(second[-1], SECOND_ALARM_SECONDS)
        names = tuple(sensor.name for sensor in (*first, *second))
        delay = self.delays[first[0], second[0]] = self._simulator.run(steps)
        return _Trial(names, delay)


def _build_case(kind: CaseKind, description: str, trials: Sequence[_Trial]) -> CoverageCase:
    sensors = tuple(dict.fromkeys(name for trial in trials for name in trial.sensors))
    soonest, latest = (select(trial.delay for trial in trials) for select in (min, max))
    return CoverageCase(
        kind,
        description,
        sensors,
        soonest=None if soonest == inf else soonest,
        after=None if latest == inf else latest,
    )


def _summarize(
    kind: CaseKind, description: str, trials: Sequence[_Trial], needs_names: bool = False
) -> list[CoverageCase]:
    """Return one case or, if only some of `trials` alert, two that name their sensors."""
    alerting = [trial for trial in trials if trial.delay < inf]
    groups = list(filter(None, (alerting, [trial for trial in trials if trial.delay == inf])))
    if len(groups) == 1 and not needs_names:
        return [_build_case(kind, description, trials)]
    cases = []
    for group in groups:
        names = format_list(name for trial in group for name in trial.sensors)
        text = f"{description.replace('any ', 'one ', kind == 'one')} ({names})"
        cases.append(_build_case(kind, text, group))
    return cases


def _summarize_pairs(description: str, trials: Sequence[_Trial]) -> list[CoverageCase]:
    """Where only some pairs alert, nothing is claimed of them."""
    is_uniform = len({trial.delay == inf for trial in trials}) == 1
    return [_build_case("two", description, trials)] if is_uniform else []
