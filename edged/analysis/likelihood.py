"""The probability of a sequence of observations under a home, and Bayes factors.

An observation maps sensors, causes and context to values, like the arguments of `edged explain`.
Observations are independent, except that tracked causes take one step from each to the next.
The evidence is time-independent: an alarm has no duration, and a quiet sensor counts in full.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from math import exp, inf, lgamma, log

from edged.analysis.scenario import Scenario, build_evidence, parse_scenario, validate_names
from edged.config.network import is_tracked
from edged.config.schema import Home
from edged.errors import InputError
from edged.model.component import build_home_model
from edged.model.evidence import select_prior_rows
from edged.model.posteriors import compute_log_likelihood, compute_next_previous

ObservedValues = Mapping[str, object]

# exp() overflows above this.
MAX_EXPONENT = 709.0


def log_likelihood(
    home: Home,
    observations: Iterable[ObservedValues],
    *,
    counts: Sequence[int] | None = None,
    given: Collection[str] = (),
    broken: Collection[str] = (),
) -> float:
    """Return the natural log of the probability of `observations` in order, or -inf if it is 0.

    With `counts`, each observation occurred that many times in any order (the multinomial).
    The result is conditional on the variables in `given`, which were set rather than observed.
    A sensor in `broken` has a uniform distribution over its states, independent of the causes.
    """
    observations = list(observations)
    given, broken = _to_name_set(home, given), _to_name_set(home, broken)
    if invalid_names := broken - home.sensors.keys():
        raise InputError(f"`broken` takes only sensors, and '{min(invalid_names)}' is not a sensor")
    if counts is not None:
        _validate_counts(home, counts, len(observations))

    @cache
    def parse_items(items: tuple[tuple[str, str], ...]) -> Scenario:
        return parse_scenario(home, dict(items))

    evaluator = _SequenceEvaluator(home, given, broken)
    log_probabilities: dict[object, float] = {}
    outcome_counts: Counter[object] = Counter()
    repetitions = [1] * len(observations) if counts is None else counts
    total = 0.0
    for observation, count in zip(observations, repetitions, strict=True):
        scenario = parse_items(_to_items(observation))
        outcome = frozenset([*scenario.context.items(), *scenario.states.items()])
        outcome_counts[outcome] += count
        if evaluator.is_tracking or outcome not in log_probabilities:
            log_probabilities[outcome] = evaluator.evaluate_next(scenario)
        if count:
            total += count * log_probabilities[outcome]
    if counts is not None:
        total += lgamma(sum(counts) + 1) - sum(lgamma(n + 1) for n in outcome_counts.values())
    return total


def likelihood(
    home: Home,
    observations: Iterable[ObservedValues],
    *,
    counts: Sequence[int] | None = None,
    given: Collection[str] = (),
    broken: Collection[str] = (),
) -> float:
    """Return exp(`log_likelihood`), which underflows to 0 after a few hundred observations."""
    return exp(log_likelihood(home, observations, counts=counts, given=given, broken=broken))


def bayes_factor(log_likelihood: float, against: float) -> float:
    """Return the likelihood ratio of two log likelihoods, `log_likelihood` over `against`."""
    if log_likelihood == against == -inf:
        raise InputError("both log likelihoods are -inf, so the Bayes factor is undefined")
    difference = log_likelihood - against
    return exp(difference) if difference < MAX_EXPONENT else inf


class _SequenceEvaluator:
    """Carries the joint distribution of the tracked causes from one observation to the next."""

    def __init__(self, home: Home, given: set[str], broken: set[str]) -> None:
        # Alerts join causes into one component, but do not affect a likelihood.
        self._model = build_home_model(home.model_copy(update={"alerts": {}}))
        self._given, self._broken = given, broken
        components = self._model.components
        self._previous: list[Sequence[float] | None] = [None] * len(components)
        self.is_tracking = any(component.tracked for component in components)

    def evaluate_next(self, scenario: Scenario) -> float:
        """Return the log probability of `scenario`, given the earlier ones and `given`."""
        states = {
            name: state for name, state in scenario.states.items() if name not in self._broken
        }
        given_states = {name: state for name, state in states.items() if name in self._given}
        total = 0.0
        for name in scenario.states:
            if name in self._broken and name not in self._given:
                total -= log(self._model.sensors[name].state_count)
        for index, component in enumerate(self._model.components):
            prior_rows = select_prior_rows(component, scenario.context)
            evidence = build_evidence(component, states, prior_rows, self._previous[index])
            total += compute_log_likelihood(component, evidence)
            if self._given:
                condition = build_evidence(component, given_states, prior_rows, evidence.previous)
                if (log_condition := compute_log_likelihood(component, condition)) == -inf:
                    names = ", ".join(sorted(self._given))
                    raise InputError(f"the `given` values of {names} are impossible in this home")
                total -= log_condition
            if component.tracked:
                self._previous[index] = compute_next_previous(component, evidence)
        return total


def _to_items(observation: ObservedValues) -> tuple[tuple[str, str], ...]:
    if not isinstance(observation, Mapping):
        raise InputError("`observations` must be a list of mappings, as in [{'gauge': 'high'}]")
    return tuple((name, str(value)) for name, value in observation.items() if value is not None)


def _to_name_set(home: Home, names: Collection[str]) -> set[str]:
    name_set = {names} if isinstance(names, str) else set(names)
    validate_names(home, name_set)
    return name_set


def _validate_counts(home: Home, counts: Sequence[int], observation_count: int) -> None:
    if len(counts) != observation_count or any(count < 0 or count % 1 for count in counts):
        raise InputError(
            f"`counts` must be {observation_count} non-negative integers, one per observation"
        )
    if any(map(is_tracked, home.causes.values())):
        raise InputError(
            "`counts` cannot be used with a tracked cause, because the order matters; "
            "list the observations in order"
        )
