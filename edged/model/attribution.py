"""Each sensor's contribution to a posterior, and the causes that compete to explain it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from math import exp, inf
from operator import itemgetter
from typing import Any, NamedTuple

from edged.inference.elimination_plan import LOG_IMPOSSIBLE_THRESHOLD
from edged.inference.graph import compute_logsumexp
from edged.model.component import AlertModel, ComponentModel
from edged.model.evidence import QUIET, Evidence, Observation
from edged.model.evidence_summary import EvidenceSummary
from edged.model.factor_graph_builder import ComponentFactorGraph
from edged.model.posteriors import MAX_LOG_ODDS, CausePosterior, to_cause_posteriors, to_posterior
from edged.model.result_cache import ResultCache
from edged.model.silence import compute_response_fraction

MAX_REPORTED_ALARM_COUNT = 40
MAX_REPORTED_QUIET_COUNT = 3
# Each reported sensor costs two more passes, which must not delay an alert in a dense home.
MAX_ATTRIBUTION_STATE_COUNT = 1 << 20

_QUIET_OBSERVATION = Observation(QUIET)


class SensorAttribution(NamedTuple):
    sensor: str
    state: int
    alone: float  # the event's posterior given this sensor only
    bayes_factor: float  # the event's odds with this sensor, over its odds without


class EvidenceAttribution(NamedTuple):
    prior: float
    posterior: float | None  # None for impossible evidence
    sensors: list[SensorAttribution]  # the strongest first
    causes: dict[str, CausePosterior]


_attribution_cache: ResultCache[EvidenceAttribution] = ResultCache()
_conditional_cache: ResultCache[list[float]] = ResultCache()


def select_reported_sensors(
    model: ComponentModel,
    evidence: Evidence,
    alert: AlertModel,
    state_count: int,
    get_change_order: Callable[[str], Any],
    max_quiet_count: int = MAX_REPORTED_QUIET_COUNT,
    summary: EvidenceSummary | None = None,
) -> list[str]:
    """Return the observed sensors and the most informative quiet ones, within a cost limit.

    `state_count` is the cost of one query. `get_change_order` sorts sensors by when their state
    last changed: among equals, the newest alarms and the longest-quiet sensors are reported.
    """
    observations = evidence.observations
    affordable_count = MAX_ATTRIBUTION_STATE_COUNT // state_count
    limit = max(1, min(MAX_REPORTED_ALARM_COUNT, affordable_count))
    names = list(observations)
    if len(names) > limit:

        def get_priority(name: str) -> tuple[bool, bool, Any]:
            is_alarm = not model.sensors[name].spec.states and observations[name].state != QUIET
            return name in alert.sensors, is_alarm, get_change_order(name)

        names = sorted(names, key=get_priority, reverse=True)[:limit]
    quiet = _iterate_quiet_sensors(model, evidence, alert, get_change_order, summary)
    return [*names, *islice(quiet, min(affordable_count // 2, max_quiet_count))]


def _iterate_quiet_sensors(
    model: ComponentModel,
    evidence: Evidence,
    alert: AlertModel,
    get_change_order: Callable[[str], Any],
    summary: EvidenceSummary | None,
) -> Iterator[str]:
    """Yield quiet sensors, first those most likely to have detected a relevant cause by now."""
    terms = alert.event.terms
    ages = (summary or EvidenceSummary(model, evidence)).ages
    if len(terms) <= MAX_REPORTED_ALARM_COUNT:
        ages = dict.fromkeys(terms, inf) | ages
    groups = []
    for cause, age in ages.items():
        for (probability, within), names in model.causes[cause].sensor_groups.items():
            expected = probability * compute_response_fraction(age, within)
            groups.append((expected, cause in terms, probability, names))
    groups.sort(key=itemgetter(0, 1, 2), reverse=True)
    excluded = set(evidence.observations)
    for _, _, _, names in groups:
        for name in sorted(names, key=get_change_order):
            if name not in excluded and name not in evidence.unknown:
                excluded.add(name)
                yield name


def attribute_evidence(
    model: ComponentModel,
    evidence: Evidence,
    alert: AlertModel,
    sensors: Sequence[str],
    summary: EvidenceSummary | None = None,
) -> EvidenceAttribution:
    """Attribute the posterior of `alert` to `sensors`, each of which is observed or quiet.

    With the `summary` of `evidence`, the result may be shared, and must not be mutated.
    """
    if not (summary and summary.key):
        return _compute_attribution(model, evidence, alert, sensors)
    key = summary.key, alert.name, tuple(sensors), tuple(evidence.observations)
    if not (attribution := _attribution_cache.get(model, key)):
        attribution = _compute_attribution(model, evidence, alert, sensors)
        _attribution_cache.put(model, key, attribution)
    return attribution


def _compute_attribution(
    model: ComponentModel, evidence: Evidence, alert: AlertModel, sensors: Sequence[str]
) -> EvidenceAttribution:
    event = alert.event
    observations = _include_quiet(evidence.observations, sensors)
    builder = ComponentFactorGraph(model, Evidence(observations, *evidence[1:]), sensors)
    scopes = ((event.variable,), *[(name,) for name in builder.causes])
    weights = builder.graph.compute_attribution(scopes, len(sensors))
    posterior = to_posterior(event, weights.everything)
    ranked = []
    for index, name in enumerate(sensors):
        without = to_posterior(event, weights.without[index])
        alone = to_posterior(event, weights.alone[index])
        log_factor = posterior.log_odds - without.log_odds if posterior and without else 0.0
        state = observations[name].state
        bayes_factor = exp(min(MAX_LOG_ODDS, log_factor))
        if log_factor and posterior and abs(posterior.log_odds) == MAX_LOG_ODDS:
            bayes_factor = inf if posterior.log_odds > 0 else 0.0  # the reading proves the result
        entry = SensorAttribution(name, state, alone.probability if alone else 0.0, bayes_factor)
        # Among equals alarms come first, and rounding error does not decide the order.
        ranked.append((-int(abs(log_factor) * 1e9), -state, index, entry))
    ranked.sort()
    prior = to_posterior(event, weights.prior)
    return EvidenceAttribution(
        prior.probability if prior else 0.0,
        posterior.probability if posterior else None,
        [row[-1] for row in ranked],
        to_cause_posteriors(model, builder.causes, weights.others),
    )


def compute_conditional_log_probabilities(
    model: ComponentModel, evidence: Evidence, sensors: Sequence[str]
) -> dict[str, float]:
    """Return log P(state | all other evidence) for each of `sensors`, or nothing if impossible."""
    if not sensors:
        return {}
    evidence = Evidence(_include_quiet(evidence.observations, sensors), *evidence[1:])
    indices = {name: index for index, name in enumerate(sensors)}
    summary = EvidenceSummary(model, evidence, indices)
    key = summary.build_key(evidence), *[indices.get(s.name) for s, _ in summary.ungrouped]
    if (logs := _conditional_cache.get(model, key)) is None:
        graph = ComponentFactorGraph(model, evidence, sensors, summary=summary).graph
        weights, logs = graph.compute_attribution(((),), len(sensors)), []
        if (total := compute_logsumexp(weights.everything)) >= LOG_IMPOSSIBLE_THRESHOLD:
            logs = [total - compute_logsumexp(without) for without in weights.without]
        _conditional_cache.put(model, key, logs)
    return dict(zip(sensors, logs, strict=False))


def _include_quiet(
    observations: Mapping[str, Observation], sensors: Sequence[str]
) -> dict[str, Observation]:
    extended = dict(observations)
    for name in sensors:
        extended.setdefault(name, _QUIET_OBSERVATION)
    return extended
