"""The stages of learning: find suggestions, link sensors, fit, and replay the emergencies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edged.analysis.labels import GroundTruth
from edged.analysis.learning.discriminative_export import export_model, find_copies
from edged.analysis.learning.generative_fit import (
    fit_generative,
    link_sensors,
    mark_ambiguous_windows,
)
from edged.analysis.learning.guard import find_emergency_regressions, find_incident_regressions
from edged.analysis.learning.latency_regressions import LatencyRegression, find_latency_regressions
from edged.analysis.learning.model_selection import ModelSelector
from edged.analysis.learning.pending_changes import ConfigChange, PendingChanges
from edged.analysis.learning.sensor_history import record_history
from edged.analysis.learning.training_data import (
    TrainingData,
    has_backstop,
    is_binary_root,
    is_unlinked,
)
from edged.analysis.suggestions.search import search_history
from edged.analysis.suggestions.suggestion import Suggestion
from edged.config.kinds import get_traits
from edged.config.network import Component, find_components
from edged.config.schema import Home
from edged.engine.messages import Label, Message

# The work budget for the whole home, which bounds the time for a long history.
DISCRIMINATIVE_SENSOR_DAYS, DISCRIMINATIVE_DAY_RANGE = 1000, (14, 90)
# A joint fit replaces a user's model only if it has this much fewer false blocks on held-out days.
MAX_FALSE_BLOCK_RATIO, MIN_FALSE_BLOCK_REDUCTION = 0.8, 3.0


@dataclass(frozen=True)
class LearningResult:
    text: str
    home: Home
    days: float
    message_count: int
    label_count: int
    changes: list[ConfigChange]
    regressions: list[LatencyRegression]
    notes: list[str]
    suggestions: list[Suggestion]  # their changes are among `changes`


def learn(
    text: str,
    name: str,
    messages: Iterable[Message],
    labels: Iterable[Label],
    progress: Callable[[str], None] = lambda stage: None,
    directory: Path | None = None,
) -> LearningResult:
    """Fit the valid home file `text`. `name` and `directory` are as in `parse_home`."""
    pending, labels = PendingChanges.from_text(text, name, directory), list(labels)
    original = pending.home
    history = record_history(original, messages)
    training = TrainingData(
        original, history, GroundTruth(original, labels, history.start, history.end)
    )
    progress("replaying the false incidents")
    report = search_history(training, pending, labels, fit_all=False)
    progress("looking for unlabelled alerts")
    excluded_count = sum(
        mark_ambiguous_windows(training, component)
        for component in _find_fitted_components(training, original)
    )
    progress("linking sensors")
    pending = link_sensors(training, pending)
    sensor_count = max(1, len(original.sensors))
    days = float(np.clip(DISCRIMINATIVE_SENSOR_DAYS / sensor_count, *DISCRIMINATIVE_DAY_RANGE))
    suggested = [change for suggestion in report.suggestions for change in suggestion.changes]
    # A fit that lacks the new cause would attribute its alarms to the existing ones.
    extended_sensors = {change.path[1] for change in suggested if change.path[0] == "sensors"}
    for component in _find_fitted_components(training, pending.home):
        if not extended_sensors.isdisjoint(component.sensors):
            continue
        progress(f"fitting {', '.join(component.causes)[:40]}")
        fitted = None
        if _is_single_labelled_cause(training, pending.home, component):
            fitted = _fit_discriminative(training, pending, component, days)
        pending = fitted or fit_generative(training, pending, component)
    pending = pending.with_changes(suggested)
    progress("checking what alerts later")
    return LearningResult(
        pending.to_text(),
        pending.home,
        history.days,
        history.message_count,
        training.ground_truth.used_count,
        pending.get_net_changes(),
        _find_regressions(training, pending.home, bool(suggested)),
        report.notes + _build_notes(training, pending.home, excluded_count),
        report.suggestions,
    )


def _find_fitted_components(training: TrainingData, home: Home) -> list[Component]:
    """The preset's components change only through suggestions, and a rule has no rates."""
    components = (c for c in find_components(home) if training.rule_events.isdisjoint(c.causes))
    return [entry for entry in components if not any(map(training.is_preset_alert, entry.alerts))]


def _find_regressions(
    training: TrainingData, learned: Home, has_suggestions: bool
) -> list[LatencyRegression]:
    original = training.original
    regressions = list(find_incident_regressions(training, learned))
    if original.preset or has_suggestions:
        regressions += find_emergency_regressions(original, learned)
    alerts = [name for name in original.alerts if not training.is_preset_alert(name)]
    return regressions + list(find_latency_regressions(original, learned, alerts))


def _is_single_labelled_cause(training: TrainingData, home: Home, component: Component) -> bool:
    """Return whether `component` is one labelled cause with no safety sensor or backstop."""
    cause, *others = component.causes
    is_eligible = not others and is_binary_root(home.causes[cause]) and training.is_labelled(cause)
    has_safety_sensor = any(
        get_traits(home.sensors[name].kind).is_safety_critical for name in component.sensors
    )
    return is_eligible and not has_safety_sensor and not has_backstop(home, cause)


def _fit_discriminative(
    training: TrainingData, pending: PendingChanges, component: Component, days: float
) -> PendingChanges | None:
    """Return None to keep a user's model, unless its sensors are clearly not independent."""
    home, (cause,) = pending.home, component.causes
    copies = find_copies(home)
    unlinked = [name for name, sensor in home.sensors.items() if is_unlinked(sensor)]
    sensors = [name for name in (*component.sensors, *unlinked) if name not in copies]
    is_users_model = copies.keys().isdisjoint(component.sensors) and not all(
        is_unlinked(training.original.sensors[name]) for name in component.sensors
    )
    if is_users_model and home.causes[cause].lasts:
        return None
    selector = ModelSelector(training, home, cause, sensors, days)
    if not selector.has_enough_data():
        return None if copies.keys().isdisjoint(component.sensors) else pending
    if is_users_model:
        joint, counted = selector.cross_validate()
        if joint > MAX_FALSE_BLOCK_RATIO * counted - MIN_FALSE_BLOCK_REDUCTION:
            return None
    return export_model(pending, selector, selector.fit())


def _build_notes(training: TrainingData, home: Home, excluded_count: int) -> list[str]:
    history, ground_truth, notes = training.history, training.ground_truth, []

    def add_note(names: Iterable[str], text: str) -> None:
        if listed := ", ".join(names):
            notes.append(text.format(listed))

    add_note(
        sorted(training.unlabelled_events - training.preset_events - training.rule_events),
        "No labelled example of {}: rate and detection stay as written.",
    )
    if excluded_count:
        notes.append(
            f"{excluded_count:,} windows in which an alert may have opened have no label, and "
            "were left out. Label the false ones with their cause, or as `not EVENT`."
        )
    if ground_truth.ignored_count:
        notes.append(
            f"{ground_truth.ignored_count:,} labels are outside the history or name no cause."
        )
    copies = find_copies(home)
    sensors = {name: spec for name, spec in home.sensors.items() if name not in copies}
    reporting = {
        name for name in sensors if len(history.states[name].times) or name in history.numbers
    }
    add_note((name for name in sensors if name not in reporting), "No reading from {}.")
    unlinked = (
        name
        for name, spec in sensors.items()
        if is_unlinked(spec) and name in reporting and name not in copies.values()
    )
    add_note(unlinked, "The history supports no link for {}.")
    return notes
