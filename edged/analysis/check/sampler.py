"""Samples one window from an alert's model: first the causes, then the sensor states."""

from collections.abc import Mapping, Sequence
from math import exp
from random import Random

from edged.analysis.check.alert_evaluator import AlertEvaluator
from edged.analysis.check.contexts import Context
from edged.config.network import get_state_names
from edged.inference.graph import normalize_logs
from edged.model.component import SensorModel
from edged.model.evidence import ALARM, QUIET
from edged.model.factor_graph_builder import ComponentFactorGraph
from edged.model.posteriors import compute_posteriors

# A cause's name and a state index.
CauseValue = tuple[str, int]


class ImportanceSampler:
    def __init__(self, evaluator: AlertEvaluator, context: Context) -> None:
        self._model, self._event = evaluator.model, evaluator.alert.event
        self._evidence = evaluator.build_prior_evidence(context)
        prior = compute_posteriors(self._model, self._evidence).alerts[evaluator.alert.name]
        self.event_prior = prior.probability if prior else 0.0
        # The causes that have a parent or a child among the causes.
        self._dependent_causes = {
            name
            for cause in self._model.causes.values()
            if cause.spec.given
            for name in (cause.name, *cause.spec.given)
        }
        self._distributions: dict[object, Sequence[float]] = {}

    def get_prior(self, value: CauseValue) -> float:
        cause, state = value
        return self._get_distribution(cause, {})[state]

    def list_unusual_values(self, cause: str) -> list[CauseValue]:
        """Return the possible states other than absent or, with named states, the most probable."""
        priors = self._get_distribution(cause, {})
        usual = priors.index(max(priors)) if self._model.causes[cause].spec.states else 0
        return [(cause, state) for state, prior in enumerate(priors) if state != usual and prior]

    def sample_sensors(self, condition: CauseValue | None, random: Random) -> list[int]:
        """Return the state of every sensor, given `condition` or, for None, given the event."""
        causes = self._sample_causes(condition, random) if condition else self._sample_event(random)
        return [
            self._sample_sensor(sensor, causes, random) for sensor in self._model.sensors.values()
        ]

    def _sample_event(self, random: Random) -> dict[str, int]:
        """A sample in which n terms hold can be drawn in n ways, so it is accepted 1 in n times."""
        terms = self._event.terms
        values = [(name, state) for name in terms for state in sorted(terms[name])]
        priors = [self.get_prior(value) for value in values]
        while True:
            causes = self._sample_causes(random.choices(values, priors)[0], random)
            if random.random() * sum(causes[name] in terms[name] for name in terms) < 1:
                return causes

    def _sample_causes(self, condition: CauseValue, random: Random) -> dict[str, int]:
        causes = dict([condition])
        for name in self._model.causes:
            if name not in causes:
                causes[name] = _sample_index(self._get_distribution(name, causes), random)
        return causes

    def _get_distribution(self, name: str, sampled: Mapping[str, int]) -> Sequence[float]:
        if name not in self._dependent_causes:
            return self._model.causes[name].priors[self._evidence.prior_rows.get(name, 0)]
        assumed = {
            cause: state for cause, state in sampled.items() if cause in self._dependent_causes
        }
        if (key := (name, *assumed.items())) not in self._distributions:
            graph = ComponentFactorGraph(
                self._model, self._evidence._replace(assumed=assumed)
            ).graph
            self._distributions[key] = normalize_logs(graph.compute_marginals(((name,),))[0]) or []
        return self._distributions[key]

    def _sample_sensor(self, sensor: SensorModel, causes: Mapping[str, int], random: Random) -> int:
        if not sensor.columns:
            if random.random() < sensor.false_alarm:
                return ALARM
            for name in sensor.causes:
                if causes[name] and random.random() < sensor.spec.detects[name]:
                    return ALARM
            return QUIET
        row = 0
        for name in sensor.spec.given:
            row = row * len(get_state_names(self._model.causes[name].spec)) + causes[name]
        return _sample_index([exp(column[row]) for column in sensor.columns], random)


def _sample_index(probabilities: Sequence[float], random: Random) -> int:
    if len(probabilities) == 2:
        return int(random.random() < probabilities[1])
    return random.choices(range(len(probabilities)), probabilities)[0]
