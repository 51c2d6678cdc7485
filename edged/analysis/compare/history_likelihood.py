"""The log likelihood of a resampled history under one component's model."""

from collections.abc import Iterator, Sequence
from math import inf

from edged.analysis.compare.resampling import ResampledHistory
from edged.analysis.scenario import build_evidence
from edged.model.component import ComponentModel
from edged.model.evidence import Evidence
from edged.model.factor_graph_builder import ComponentFactorGraph
from edged.model.posteriors import compute_log_likelihood, normalize_joint

CONVERGENCE_TOLERANCE = 1e-12


def iterate_log_likelihoods(
    model: ComponentModel, history: ResampledHistory
) -> Iterator[tuple[int, float]]:
    """Yield the first index of each run of equal slices, and its conditional log likelihood."""
    states: dict[str, int | None] = {}
    prior_rows: dict[str, int] = {}
    changes: dict[int, list[tuple[str, int | None]]] = {}
    series = history.evidence_changes | history.prior_row_changes
    for name in (*model.sensors, *model.causes):
        for index, value in series.get(name, ()):
            changes.setdefault(index, []).append((name, value))
    starts = sorted(changes)
    cache: dict[tuple[int | None, ...], float] = {}
    previous: Sequence[float] | None = None
    for start, end in zip(starts, [*starts[1:], history.slice_count], strict=True):
        for name, value in changes[start]:
            if name in model.sensors:
                states[name] = value
            else:
                prior_rows[name] = value or 0
        if model.tracked:
            evidence = build_evidence(model, states, prior_rows, previous)
            log_likelihood, previous = _filter_run(model, evidence, end - start)
            yield start, log_likelihood
            continue
        if (key := (*states.values(), *prior_rows.values())) not in cache:
            cache[key] = compute_log_likelihood(model, build_evidence(model, states, prior_rows))
        yield start, (end - start) * cache[key]


def _filter_run(
    model: ComponentModel, evidence: Evidence, step_count: int
) -> tuple[float, Sequence[float] | None]:
    """Return the log likelihood of `step_count` steps with equal evidence, and the final joint."""
    total, before = 0.0, evidence.previous
    for step in range(step_count):
        graph = ComponentFactorGraph(model, evidence._replace(previous=before), complete=True).graph
        after, log_likelihood = normalize_joint(graph.compute_marginals((model.tracked,))[0])
        if after is None:
            return -inf, before
        if before and all(
            abs(old - new) < CONVERGENCE_TOLERANCE for old, new in zip(before, after, strict=True)
        ):
            # The joint has converged, so each remaining step has the same likelihood.
            return total + log_likelihood * (step_count - step), after
        total, before = total + log_likelihood, after
    return total, before
