"""Finds the suggestions that a history and its labels support.

Each candidate is replayed on the incidents labelled false, and is kept only if it stops some. It is
then replayed on the emergencies and on the incidents labelled real, which gives its price.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

import numpy as np

from edged.analysis.intervals import merge_intervals, overlaps_any
from edged.analysis.labels import NEGATION_PREFIX, GroundTruth
from edged.analysis.learning.emergencies import get_display_name, is_interior, is_perimeter
from edged.analysis.learning.generative_fit import fit_nuisances
from edged.analysis.learning.guard import find_emergency_regressions, find_incident_regressions
from edged.analysis.learning.latency_regressions import LatencyRegression
from edged.analysis.learning.pending_changes import PendingChanges
from edged.analysis.learning.sensor_history import record_history
from edged.analysis.learning.training_data import TrainingData
from edged.analysis.suggestions.advice import build_advice
from edged.analysis.suggestions.incidents import AlertHistory, FalseIncident
from edged.analysis.suggestions.motion_causes import MIN_INCIDENT_COUNT, MotionCauseFinder
from edged.analysis.suggestions.suggestion import Suggestion
from edged.config.network import find_components
from edged.config.schema import Home
from edged.config.values import DAY
from edged.engine.messages import Label, Message
from edged.engine.wording import format_list
from edged.model.component import build_home_model

MIN_ADVICE_INCIDENT_COUNT = 2
MAX_LISTED_LABEL_COUNT = 5


@dataclass
class SuggestionReport:
    suggestions: list[Suggestion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_suggestions(
    text: str,
    name: str,
    messages: Iterable[Message],
    labels: Iterable[Label],
    directory: Path | None = None,
) -> SuggestionReport:
    """`text` is a valid home file, and `name` and `directory` are as in `parse_home`."""
    pending, labels = PendingChanges.from_text(text, name, directory), list(labels)
    home = pending.home
    events = {cause for alert in home.alerts for cause, _ in home.get_event_terms(alert)}
    if all(label.cause in events or label.cause in home.alerts for label in labels):
        note = "No incident is labelled false. After a false alert, run `edged label ALERT false`."
        return SuggestionReport(notes=[note])
    history = record_history(home, messages)
    ground_truth = GroundTruth(home, labels, history.start, history.end)
    training = TrainingData(home, history, ground_truth)
    report = search_history(training, pending, labels)
    if ground_truth.ignored_count:
        start, end = map(training.format_local_time, (history.start, history.end))
        report.notes.append(
            f"Ignored {_format_count(ground_truth.ignored_count, 'label')} outside the history, "
            f"{start} to {end}, or with a name that the home lacks."
        )
    return report


def search_history(
    training: TrainingData, pending: PendingChanges, labels: Sequence[Label], fit_all: bool = True
) -> SuggestionReport:
    """Without `fit_all`, rates are fitted only for the alerts whose numbers the preset supplies."""
    home, report = training.original, SuggestionReport()
    report.notes += list(_describe_conflicts(training, labels))[-MAX_LISTED_LABEL_COUNT:]
    reserved_names = {*home.context, *home.causes, *home.sensors}
    for component in build_home_model(home).components:
        if not training.rule_events.isdisjoint(component.causes):
            continue
        for alert in component.alerts.values():
            has_kinds = any(home.sensors[name].kind for name in alert.sensors)
            if len(training.get_false_intervals(alert.name)) and (has_kinds or fit_all):
                search = _AlertSearch(AlertHistory(training, alert), pending, report)
                search.suggest_motion_causes(reserved_names)
                if fit_all or training.is_preset_alert(alert.name):
                    search.suggest_rates()
                    search.suggest_remedies()
    return report


def _describe_conflicts(training: TrainingData, labels: Sequence[Label]) -> Iterator[str]:
    """Describe each incident that was labelled both real and false."""
    ground_truth = training.ground_truth
    for start, end, text in labels:
        name, is_real = text.removeprefix(NEGATION_PREFIX), not text.startswith(NEGATION_PREFIX)
        opposite = ground_truth.get_absent(name) if is_real else ground_truth.get_present(name)
        middle = np.array([(start + max(end, start + 1)) / 2])
        if len(opposite) and overlaps_any(opposite, middle, middle)[0]:
            yield (
                f"{name} at {training.format_local_time(start)} is labelled both real and false. "
                f"The later label, {'false' if is_real else 'real'}, is used."
            )


class _AlertSearch:
    """Each `suggest_` method adds to `report`, and consumes the incidents that it accounts for."""

    def __init__(
        self, history: AlertHistory, pending: PendingChanges, report: SuggestionReport
    ) -> None:
        self._history, self._pending, self._report = history, pending, report
        self._training, self._home, self._alert = history.training, history.home, history.alert.name
        self._incidents = history.find_false_incidents()

    def suggest_motion_causes(self, reserved_names: set[str]) -> None:
        for cause in MotionCauseFinder(
            self._history, self._incidents, reserved_names
        ).generate_causes():
            changed = self._pending.with_changes(cause.changes)
            if not changed.is_valid():  # it may exceed the state limit of exact inference
                continue
            if not (stopped := self._history.find_stopped(changed.home, cause.incidents)):
                continue
            regressions = self._find_regressions(changed.home)
            mode = " while away" if self._home.preset and self._alert == "intruder" else ""
            price = f"{cause.price}{mode}; {self._describe_perimeter(regressions)}."
            evidence = _format_evidence(cause.incidents, cause.pattern, stopped)
            self._add_suggestion(
                Suggestion(
                    cause.name,
                    cause.title,
                    evidence,
                    price,
                    cause.advice,
                    changed.changes,
                    regressions,
                ),
                stopped,
            )

    def _describe_perimeter(self, regressions: Sequence[LatencyRegression]) -> str:
        perimeter = {n for n in self._history.alert.sensors if is_perimeter(self._home.sensors[n])}
        if not perimeter:
            return "no door, window or glass sensor guards the home"
        if any(perimeter.intersection(case.readings) for case in regressions):
            return "some entries by a door or window would also alert later, or not at all"
        return "doors, windows and glass still do"

    def suggest_rates(self) -> None:
        home, history = self._home, self._history
        if not self._incidents:
            return
        never_by_threshold = home.alerts[self._alert].model_copy(update={"confirm": DAY})
        backstop_only = home.model_copy(update={"alerts": {self._alert: never_by_threshold}})
        if not (by_threshold := history.find_stopped(backstop_only, self._incidents)):
            return
        # No number can stop the others, and one may be a real event with a wrong label.
        excluded = merge_intervals([e.burst[:2] for e in self._incidents if e not in by_threshold])
        component = next(entry for entry in find_components(home) if self._alert in entry.alerts)
        changed = fit_nuisances(self._training, self._pending, component, excluded)
        stopped = history.find_stopped(changed.home, by_threshold) if changed.changes else []
        if not stopped or history.has_new_incident(changed.home):
            return
        regressions = self._find_regressions(changed.home)
        if not regressions:
            price = "No emergency that was replayed would alert later."
        else:
            outcome = "later" if all(case.after for case in regressions) else "later, or not at all"
            price = f"Some emergencies would alert {outcome}. No backstop changes."
        names = self._format_sensors(by_threshold)
        suggestion = Suggestion(
            f"{self._alert}_rates",
            f"Harmless alarms of {names} are more common than assumed",
            _format_evidence(by_threshold, "none of which reached a backstop", stopped),
            price,
            changes=changed.changes,
            regressions=regressions,
        )
        self._add_suggestion(suggestion, stopped)

    def suggest_remedies(self) -> None:
        """Give advice on each sensor that keeps starting incidents, and a note on the others."""
        by_sensor = defaultdict(list)
        for incident in self._incidents:
            by_sensor[incident.burst.sensors[0]].append(incident)
        notes, motion_count = [], 0
        for sensor, incidents in by_sensor.items():
            if all(
                is_interior(self._home.sensors[n]) for entry in incidents for n in entry.sensors
            ):
                motion_count += len(incidents)
            elif len(incidents) >= MIN_ADVICE_INCIDENT_COUNT:
                title, remedy = build_advice(self._history, sensor, incidents)
                pattern = f"all starting at {get_display_name(self._home, sensor)}"
                evidence = _format_evidence(incidents, pattern)
                suggestion = Suggestion(f"check_{sensor}", title, evidence, advice=remedy)
                self._report.suggestions.append(suggestion)
            else:
                notes.append(self._describe_single_incident(incidents[0]))
        self._report.notes += notes[-MAX_LISTED_LABEL_COUNT:]
        if motion_count:
            self._report.notes.append(
                f"{self._alert}: {_format_count(motion_count, 'false alert')} came from motion "
                f"alone. A suggestion needs {MIN_INCIDENT_COUNT} that are alike."
            )

    def _describe_single_incident(self, incident: FalseIncident) -> str:
        time = self._training.format_local_time(incident.burst.start)
        names = format_list(get_display_name(self._home, n) for n in incident.burst.sensors)
        return (
            f"{self._alert} at {time} is labelled false, but the alarm of {names} cannot be told "
            "from a real event, so the same would alert again. If it was real, correct the label."
        )

    def _format_sensors(self, incidents: Sequence[FalseIncident]) -> str:
        return format_list(get_display_name(self._home, n) for e in incidents for n in e.sensors)

    def _find_regressions(self, changed: Home) -> tuple[LatencyRegression, ...]:
        real = find_incident_regressions(self._training, changed)
        return (*real, *find_emergency_regressions(self._home, changed))

    def _add_suggestion(self, suggestion: Suggestion, stopped: Sequence[FalseIncident]) -> None:
        """Offer it only if it stops over twice as many incidents as it loses real ones."""
        self._incidents = [entry for entry in self._incidents if entry not in stopped]
        lost = [case.time for case in suggestion.regressions if case.time and case.after is None]
        is_offered = 2 * len(lost) < len(stopped)
        if is_offered:
            self._report.suggestions.append(suggestion)
        if lost:
            times = format_list(map(self._training.format_local_time, lost))
            self._report.notes.append(
                f"The labels of {self._alert} contradict each other. What is labelled real at "
                f"{times} looks the same as {_format_count(len(stopped), 'incident')} labelled "
                f'false, and "{suggestion.title}" would silence it too'
                f"{'' if is_offered else ', so that is not suggested'}. Correct any wrong label."
            )


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _format_evidence(
    incidents: Sequence[FalseIncident], pattern: str, stopped: Sequence[FalseIncident] = ()
) -> str:
    day_count = max(1, ceil((incidents[-1].opened_at - incidents[0].opened_at) / DAY))
    period = _format_count(day_count, "day")
    text = f"{_format_count(len(incidents), 'false alert')} in {period}, {pattern}."
    if not stopped:
        return text
    amount = f"{len(stopped)} of them" if len(stopped) < len(incidents) else f"all {len(stopped)}"
    return f"{text} This would have stopped {amount if len(incidents) > 1 else 'it'}."
