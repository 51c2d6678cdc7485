"""Exact queries, each a pure function of a `ComponentModel` and an `Evidence`."""

from collections.abc import Iterable, Mapping, Sequence
from math import copysign, exp, inf
from typing import NamedTuple

from edged.config.network import PRESENT, AlertEvent
from edged.inference.elimination_plan import LOG_IMPOSSIBLE_THRESHOLD, LOG_ZERO
from edged.inference.graph import compute_logsumexp, normalize_logs
from edged.model.component import ComponentModel
from edged.model.evidence import Evidence
from edged.model.evidence_summary import EvidenceSummary
from edged.model.factor_graph_builder import ComponentFactorGraph
from edged.model.result_cache import ResultCache

# Stands for certainty, and keeps odds and their ratios finite.
MAX_LOG_ODDS = 700.0
# Rounding error must not keep a posterior that equals its threshold just under it.
RELATIVE_TOLERANCE = 1e-12

# The probability of a yes/no cause, or the distribution over a cause's named states.
CausePosterior = float | dict[str, float]


class Posterior(NamedTuple):
    probability: float
    log_odds: float


_EXCLUDED_POSTERIOR = Posterior(0.0, -MAX_LOG_ODDS)
_cache: ResultCache[tuple[Mapping[str, Posterior | None], int]] = ResultCache()


class Posteriors(NamedTuple):
    # By alert name. None means that the model gives the evidence zero probability.
    alerts: Mapping[str, Posterior | None]
    # The number of joint states that were summed, which measures the cost of a query.
    state_count: int
    # None if every event has a prior of zero, so that the observations do not matter.
    summary: EvidenceSummary | None


class Marginals(NamedTuple):
    causes: dict[str, CausePosterior]  # empty for impossible evidence
    log_likelihood: float  # -inf for impossible evidence
    state_count: int


def reaches_threshold(probability: float, threshold: float) -> bool:
    return probability >= threshold * (1 - RELATIVE_TOLERANCE)


def are_events_excluded(model: ComponentModel, evidence: Evidence) -> bool:
    """Whether every alert's event has a prior of zero, as an intruder has while disarmed."""
    for alert in model.alerts.values():
        for name, states in alert.event.terms.items():
            cause = model.causes[name]
            prior = cause.priors[evidence.prior_rows.get(name, 0)]
            if len(cause.table_scope) > 1 or states != PRESENT or prior[1]:
                return False
    return True


def compute_posteriors(model: ComponentModel, evidence: Evidence) -> Posteriors:
    """Return the posterior of each alert's event."""
    if are_events_excluded(model, evidence):
        return Posteriors(dict.fromkeys(model.alerts, _EXCLUDED_POSTERIOR), 1, None)
    summary = EvidenceSummary(model, evidence)
    if (key := summary.key) and (cached := _cache.get(model, key)):
        return Posteriors(*cached, summary)
    graph = ComponentFactorGraph(model, evidence, (), False, summary).graph
    results, posteriors = graph.compute_marginals(model.event_scopes), {}
    for index, alert in enumerate(model.alerts.values()):
        posteriors[alert.name] = to_posterior(alert.event, results[index])
    if key:
        _cache.put(model, key, (posteriors, graph.state_count))
    return Posteriors(posteriors, graph.state_count, summary)


def compute_marginals(model: ComponentModel, evidence: Evidence) -> Marginals:
    """Return the posterior of every cause, and the log probability of the evidence."""
    graph = ComponentFactorGraph(model, evidence, complete=True).graph
    results = graph.compute_marginals(tuple((name,) for name in model.causes))
    if (total := compute_logsumexp(results[0])) < LOG_IMPOSSIBLE_THRESHOLD:
        return Marginals({}, -inf, graph.state_count)
    return Marginals(to_cause_posteriors(model, model.causes, results), total, graph.state_count)


def compute_log_likelihood(model: ComponentModel, evidence: Evidence) -> float:
    """Return the log probability of the evidence, or -inf if it is impossible."""
    graph = ComponentFactorGraph(model, evidence, complete=True).graph
    total = compute_logsumexp(graph.compute_marginals(((),))[0])
    return total if total > LOG_IMPOSSIBLE_THRESHOLD else -inf


def compute_next_previous(model: ComponentModel, evidence: Evidence) -> Sequence[float] | None:
    """Return `Evidence.previous` for the next step. Impossible evidence leaves it unchanged."""
    (joint,) = ComponentFactorGraph(model, evidence).graph.compute_marginals((model.tracked,))
    return normalize_joint(joint)[0] or evidence.previous


def normalize_joint(log_weights: Sequence[float]) -> tuple[list[float] | None, float]:
    """Return the normalized log distribution, or None if it is impossible, and the log total."""
    if (total := compute_logsumexp(log_weights)) <= LOG_IMPOSSIBLE_THRESHOLD:
        return None, -inf
    return [max(LOG_ZERO, weight - total) for weight in log_weights], total


def split_event_weights(event: AlertEvent, logs: Sequence[float]) -> tuple[float, float]:
    """Return the log weights without and with `event`, from those of its variable's states."""
    if len(logs) == 2 and event.states == PRESENT:
        return logs[0], logs[1]
    outside = [weight for state, weight in enumerate(logs) if state not in event.states]
    inside = [logs[state] for state in event.states]
    return compute_logsumexp([LOG_ZERO, *outside]), compute_logsumexp(inside)


def to_posterior(event: AlertEvent, logs: Sequence[float]) -> Posterior | None:
    absent, present = split_event_weights(event, logs)
    if present < LOG_IMPOSSIBLE_THRESHOLD:
        return None if absent < LOG_IMPOSSIBLE_THRESHOLD else _EXCLUDED_POSTERIOR
    log_odds = present - absent
    if abs(log_odds) > MAX_LOG_ODDS:
        log_odds = copysign(MAX_LOG_ODDS, log_odds)
    return Posterior(1 / (1 + exp(-log_odds)), log_odds)


def to_cause_posteriors(
    model: ComponentModel, causes: Iterable[str], logs: Sequence[list[float]]
) -> dict[str, CausePosterior]:
    posteriors: dict[str, CausePosterior] = {}
    for index, name in enumerate(causes):
        if distribution := normalize_logs(logs[index]):
            states = model.causes[name].spec.states
            posteriors[name] = (
                dict(zip(states, distribution, strict=True)) if states else distribution[1]
            )
    return posteriors
