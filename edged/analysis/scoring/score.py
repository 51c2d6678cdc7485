"""Replays a history, and scores each alert against the labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from edged.analysis.intervals import (
    BoolArray,
    FloatArray,
    Intervals,
    merge_intervals,
    overlaps_any,
    widen_intervals,
)
from edged.analysis.labels import GroundTruth
from edged.analysis.recorder import HistoryRecorder
from edged.analysis.scoring.metrics import (
    DEFAULT_DEADLINE_SECONDS,
    MARGIN_SECONDS,
    DetectionMetrics,
    PosteriorTrace,
)
from edged.config.network import find_components
from edged.config.schema import Home
from edged.engine.messages import Label, Message
from edged.engine.times import format_time
from edged.errors import InputError


@dataclass(frozen=True)
class IncidentMetrics:
    """The incidents of an alert as configured, including `confirm` and `backstop`."""

    opened: int
    caught: int  # episodes for which an incident was open by the deadline
    false: int  # opened more than five minutes from every episode
    unlabelled: int  # false incidents that are near no label
    time_to_detect: float | None  # median seconds, over the episodes caught


@dataclass(frozen=True)
class AlertScore:
    alert: str
    threshold: float
    metrics: DetectionMetrics
    incidents: IncidentMetrics


@dataclass(frozen=True)
class AlertReplayResult:
    """The posterior of one alert during a replay, and the intervals of its incidents."""

    trace: PosteriorTrace
    incidents: Intervals


def replay_alerts(home: Home, messages: Iterable[Message]) -> dict[str, AlertReplayResult]:
    stream = iter(messages)
    if (first := next(stream, None)) is None:
        raise InputError("the history is empty")
    recorder = HistoryRecorder(
        _remove_unscored_components(home), first.time, inference=True, trace=False
    )
    for message in chain([first], stream):
        recorder.feed(message)
    end = message.time
    recorder.advance_to(end)
    results = {}
    for name in home.alerts:
        times, posteriors, is_active = recorder.get_alert_states(name).T
        times[0] = first.time
        incidents = merge_intervals(np.column_stack([times, np.r_[times[1:], end]])[is_active == 1])
        # Of several states at one instant, only the last has a duration.
        is_last = np.diff(times, append=np.inf) > 0
        trace = PosteriorTrace(times[is_last], posteriors[is_last], end)
        results[name] = AlertReplayResult(trace, incidents)
    return results


def _remove_unscored_components(home: Home) -> Home:
    """Remove the components that have no alert, since they cannot affect a score."""
    if any(spec.sensors for spec in home.sensors.values()):
        return home  # `kind: inactivity` reads sensors in other components
    components = [component for component in find_components(home) if component.alerts]
    causes = {name for component in components for name in component.causes}
    sensors = {name for component in components for name in component.sensors}
    sections = {
        "causes": {name: spec for name, spec in home.causes.items() if name in causes},
        "sensors": {name: spec for name, spec in home.sensors.items() if name in sensors},
    }
    return home.model_copy(update=sections)


def score_home(
    home: Home,
    messages: Iterable[Message],
    labels: Iterable[Label],
    since: float | None = None,
    deadline: float = DEFAULT_DEADLINE_SECONDS,
) -> list[AlertScore]:
    """Score each alert. Messages before `since` are replayed but not scored."""
    if not home.alerts:
        raise InputError(f"{home.name} has no alerts to score; add one under `alerts`")
    results = replay_alerts(home, messages)
    full_trace = next(iter(results.values())).trace
    start, end = max(float(full_trace.times[0]), since or 0.0), full_trace.end
    if start >= end:
        raise InputError(f"nothing to score: the history ends at {format_time(end)}")
    ground_truth = GroundTruth(home, labels, start, end)
    if since is None:
        ground_truth.require_overlap()
    names = (*home.causes, *home.alerts)
    by_name = [*map(ground_truth.get_present, names), *map(ground_truth.get_absent, names)]
    labelled = merge_intervals(np.vstack(by_name))
    scores = []
    for name, result in results.items():
        episodes, opened = ground_truth.get_episodes(name), result.incidents
        metrics = DetectionMetrics(result.trace.slice_from(start), episodes, deadline)
        incidents = _compute_incident_metrics(
            opened[opened[:, 0] >= start], opened, episodes, labelled, deadline
        )
        scores.append(AlertScore(name, home.alerts[name].threshold, metrics, incidents))
    return scores


def _compute_incident_metrics(
    scored: Intervals, opened: Intervals, episodes: Intervals, labelled: Intervals, deadline: float
) -> IncidentMetrics:
    def is_near(intervals: Intervals, times: FloatArray) -> BoolArray:
        widened = widen_intervals(intervals, MARGIN_SECONDS, MARGIN_SECONDS)
        return overlaps_any(widened, times, times)

    false_starts = scored[~is_near(episodes, scored[:, 0]), 0]
    unlabelled_count = int(np.count_nonzero(~is_near(labelled, false_starts)))
    # With `confirm`, an incident can open after the last alarm of a short episode.
    limits = np.minimum(episodes[:, 0] + deadline, episodes[:, 1] + MARGIN_SECONDS)
    caught = episodes[overlaps_any(opened, episodes[:, 0], limits), 0]
    delays = np.maximum(opened[np.searchsorted(opened[:, 1], caught), 0] - caught, 0)
    delay = float(np.median(delays)) if len(delays) else None
    return IncidentMetrics(len(scored), len(caught), len(false_starts), unlabelled_count, delay)
