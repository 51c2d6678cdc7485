"""The factor graph of one component under one `Evidence`.

    P(alarm | causes) = 1 - (1 - f S_f) * product over present causes of (1 - d S)
    P(quiet | causes) = (1 - f) * product over present causes of (1 - d min(1, age / responds))

d is `detects`, f is the false-alarm prior and S = exp(-sounded / lasts). Only the causes that an
alarm, a table or an alert involves enter the graph, so its size follows the number of alarms.
"""

from collections.abc import Sequence
from math import exp, expm1, inf, log

from edged.config.network import PRESENT, AlertEvent, get_state_names, to_distribution
from edged.config.schema import PREVIOUS
from edged.inference.elimination_plan import LOG_ZERO
from edged.inference.graph import EVIDENCE_OWNER, FIRST_ITEM_OWNER, FactorGraph, compute_logs
from edged.model.component import MAX_LIFETIME_COUNT, ComponentModel, SensorProfile
from edged.model.evidence import QUIET, Evidence
from edged.model.evidence_summary import EvidenceSummary
from edged.model.silence import compute_log_miss, compute_response_fraction


class ComponentFactorGraph:
    """`items` names observations whose factors can be included or left out one by one.

    `complete` keeps every cause and constant, so that the graph sums to P(evidence).
    `summary` is that of `evidence` and `items`, if the caller already has it.
    """

    __slots__ = ("_ages", "_evidence", "_model", "_quiet", "causes", "graph")

    def __init__(
        self,
        model: ComponentModel,
        evidence: Evidence,
        items: Sequence[str] = (),
        complete: bool = False,
        summary: EvidenceSummary | None = None,
    ) -> None:
        owners = (
            {name: owner for owner, name in enumerate(items, FIRST_ITEM_OWNER)} if items else {}
        )
        summary = summary or EvidenceSummary(model, evidence, owners)
        self._model, self._evidence = model, evidence
        self._ages, self._quiet = summary.ages, summary.quiet
        self.graph = FactorGraph(model.sizes)
        names = [*model.causes] if complete else [*model.core, *evidence.assumed]
        for profile in summary.observed_counts:
            names += profile.causes
        self.causes = dict.fromkeys(names)
        self._add_observations(summary, owners)
        self._add_causes()
        if complete:
            self._add_quiet_constant()
        if model.tracked:
            self._add_previous_step()
        for alert in model.alerts.values():
            if len(alert.event.terms) > 1:
                self._add_compound_event(alert.event)

    def _add_observations(self, summary: EvidenceSummary, owners: dict[str, int]) -> None:
        graph = self.graph
        for profile, count in summary.alarm_counts.items():
            causes, probabilities = profile.causes, profile.probabilities
            graph.add_noisy_or(
                causes, probabilities, profile.false_alarm, EVIDENCE_OWNER, None, count
            )
        for sensor, (state, sounded, _) in summary.ungrouped:
            owner = owners.get(sensor.name, EVIDENCE_OWNER)
            if sensor.columns:
                graph.add_factor(sensor.spec.given, sensor.columns[state], owner)
            elif state == QUIET:
                self._add_quiet(sensor.profile, owner)
            else:
                self._add_alarm(sensor.profile, sounded, owner)

    def _add_alarm(self, profile: SensorProfile, sounded: float, owner: int) -> None:
        probabilities: Sequence[float] = profile.probabilities
        false_alarm, lasts = profile.false_alarm, profile.lasts
        if sounded and profile.decay_terms:
            sounded = min(sounded, MAX_LIFETIME_COUNT * max(lasts))
            probabilities = [
                probability * exp(-sounded / lasts[index])
                for index, probability in enumerate(probabilities)
            ]
            false_alarm = false_alarm and false_alarm * exp(-sounded / lasts[-1])
        self.graph.add_noisy_or(profile.causes, probabilities, false_alarm, owner)

    def _add_quiet(self, profile: SensorProfile, owner: int) -> None:
        for index, cause in enumerate(profile.causes):
            probability, within = profile.responses[index]
            if fraction := compute_response_fraction(self._ages.get(cause, inf), within):
                self.graph.add_factor(
                    (cause,), (0.0, compute_log_miss(probability * fraction)), owner
                )
        self.graph.add_factor((), (compute_log_miss(profile.false_alarm),), owner)

    def _add_causes(self) -> None:
        graph, evidence = self.graph, self._evidence
        for name in self.causes:
            cause = self._model.causes[name]
            graph.add_factor(cause.table_scope, cause.tables[evidence.prior_rows.get(name, 0)])
            if cause.sensor_groups:
                log_silence = self._quiet.compute_log_silence(name, self._ages.get(name, inf))
                graph.add_factor((name,), (0.0, log_silence), EVIDENCE_OWNER)
        for name, state in evidence.assumed.items():
            state_count = len(get_state_names(self._model.causes[name].spec))
            indicator = compute_logs(index == state for index in range(state_count))
            graph.add_factor((name,), indicator, EVIDENCE_OWNER)

    def _add_quiet_constant(self) -> None:
        observations, unknown = self._evidence.observations, self._evidence.unknown
        log_no_false_alarm = sum(
            compute_log_miss(sensor.false_alarm)
            for name, sensor in self._model.sensors.items()
            if name not in observations and name not in unknown
        )
        self.graph.add_factor((), [log_no_false_alarm], EVIDENCE_OWNER)

    def _add_previous_step(self) -> None:
        tracked, evidence = self._model.tracked, self._evidence
        if evidence.previous is not None:
            self.graph.add_factor(tuple([PREVIOUS + name for name in tracked]), evidence.previous)
            return
        for name in tracked:
            cause = self._model.causes[name]
            if cause.spec.initial is None:
                initial = cause.priors[evidence.prior_rows.get(name, 0)]
            else:
                initial = to_distribution(cause.spec.initial)
            self.graph.add_factor((PREVIOUS + name,), compute_logs(initial))

    def _add_compound_event(self, event: AlertEvent) -> None:
        """Add `event` as an OR of its terms. Causes outside the graph are pooled into one input."""
        graph, prior_rows = self.graph, self._evidence.prior_rows
        inputs: list[object] = []
        log_none_prior = log_none_posterior = 0.0
        included, log_absences = self.causes, self._quiet.get_log_absences(event)
        for name in event.terms:
            if name not in included:
                prior, posterior = log_absences[name][prior_rows.get(name, 0)]
                log_none_prior += prior
                log_none_posterior += posterior
                continue
            cause, states = self._model.causes[name], event.terms[name]
            if not cause.spec.states and states == PRESENT:
                inputs.append(name)
            else:
                inputs.append(term := (event.variable, name))
                indicator = compute_logs(
                    (index in states) == holds
                    for index in range(len(get_state_names(cause.spec)))
                    for holds in (False, True)
                )
                graph.add_factor((name, term), indicator)
        if log_none_prior:
            inputs.append(pool := (event.variable, None))
            log_any_prior = log(-expm1(log_none_prior))
            log_any_posterior = log(-expm1(log_none_posterior)) if log_none_posterior else LOG_ZERO
            graph.add_factor((pool,), (log_none_prior, log_any_prior))
            update = log_none_posterior - log_none_prior, log_any_posterior - log_any_prior
            graph.add_factor((pool,), update, EVIDENCE_OWNER)
        graph.add_noisy_or(tuple(inputs), [1.0] * len(inputs), 0.0, output=event.variable)
