"""One connected component's state: the `Evidence` that its sensors and priors amount to."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from math import ceil, floor, inf

from edged.config.network import get_state_names
from edged.config.schema import Home
from edged.engine.alert import AlertStateMachine
from edged.engine.context import ContextState
from edged.engine.health import HealthAssessor
from edged.engine.payloads import Status
from edged.engine.prior import CausePrior
from edged.engine.records import TrackedRecord
from edged.engine.sensor import SensorState
from edged.model.component import ComponentModel, SensorProfile
from edged.model.evidence import ALARM, QUIET, Evidence, Observation
from edged.model.evidence_summary import EvidenceSummary
from edged.model.posteriors import compute_next_previous, compute_posteriors

MIN_DRIFT_INTERVAL_SECONDS = 1.0
MAX_DRIFT_INTERVAL_SECONDS = 86400.0
CONVERGENCE_TOLERANCE = 1e-14
# A cause this likely, such as a pet, makes an intrusion sensor's alarm unremarkable.
MIN_EXPLAINING_PRIOR = 0.01


class ComponentState:
    """Owns the component's priors and alerts. It reads its sensors and never mutates them."""

    is_urgent = False

    def __init__(
        self,
        model: ComponentModel,
        home: Home,
        sensors: Mapping[str, SensorState],
        origin: float,
        assumed: Mapping[str, int],
        contexts: Mapping[str, ContextState],
    ) -> None:
        self.key = f"tracked/{','.join(model.tracked)}"
        self.model = model
        self.sensors = {name: sensors[name] for name in model.sensors}
        self.alerts = [
            AlertStateMachine(alert, home.name, self.sensors) for alert in model.alerts.values()
        ]
        self.priors = {
            name: CausePrior(cause, home.grace)
            for name, cause in model.causes.items()
            if cause.spec.when
        }
        self.health = HealthAssessor(model, self.sensors, home.window)
        self.findings: dict[str, SensorState] = {}
        self.unhealthy: dict[str, Status] = dict.fromkeys(self.sensors, "unknown")
        self.previous: Sequence[float] | None = None
        self.state_count = 1  # the cost of the last inference
        # The evidence of the last inference, or None before the first.
        self.evidence: Evidence | None = None
        self.summary: EvidenceSummary | None = None  # of `evidence`, if it could matter
        # The event time of a trip that has not been evaluated, where it came from a backlog.
        self.trip_time: float | None = None
        # No alert can open, whatever the sensors report, until the component is next evaluated.
        self.is_dormant = False
        self._home = home
        self._from_latest = home.silence_from == "latest_alarm"
        self._contexts = contexts
        group = home.interconnected
        self._interconnected = frozenset(group.sensors if group else ()).intersection(self.sensors)
        self._exempting_causes = [n for n, c in model.causes.items() if c.spec.skips_backstop]
        self._origin = origin
        self._assumed = {name: state for name, state in assumed.items() if name in model.causes}
        self._states: dict[str, int | None] = dict.fromkeys(self.sensors)
        self._observed: dict[str, Observation] = {}  # alarms and table sensors, without times
        self._timed: list[SensorState] | None = None  # a cache, derived from `findings`
        self._unknown: frozenset[str] | None = None  # a cache, derived from `_states`
        self._prior_rows: dict[str, int] | None = None  # a cache, derived from `priors`
        self._change_counter = count()
        self._change_order = dict.fromkeys(self.sensors, -1)
        self.get_change_order: Callable[[str], int] = self._change_order.__getitem__
        self._next_step_at = inf
        self._next_evaluation_at = -inf

    def update_sensor(self, sensor: SensorState, status: Status) -> bool:
        """Index the sensor's present state, and return whether the evidence changed."""
        name, state = sensor.name, sensor.evidence_state
        if status == "ok":
            self.unhealthy.pop(name, None)
        else:
            self.unhealthy[name] = status
        previous, self._timed = self._states[name], None
        if state == previous and (name in self.findings) == (sensor.alarm.finding is not None):
            return False
        self._states[name] = state
        self._change_order[name] = next(self._change_counter)
        if sensor.alarm.finding:
            self.findings[name] = sensor
        else:
            self.findings.pop(name, None)
        if state is not None and (state != QUIET or sensor.model.columns):
            self._observed[name] = Observation(state)
        else:
            self._observed.pop(name, None)
        if (state is None) != (previous is None):
            self._unknown = None
        return True

    def set_prior_row(
        self, prior: CausePrior, row: int, ended_at: float | None, has_grace: bool
    ) -> bool:
        """Return whether the row changed."""
        if has_changed := prior.set_row(row, ended_at, has_grace):
            self._prior_rows = None
        return has_changed

    def is_explained(self, sensor: SensorState, alert: AlertStateMachine) -> bool:
        """Whether a likely harmless cause accounts for an alarm, or the event cannot occur now."""
        terms, causes = alert.model.event.terms, sensor.model.causes
        priors = {name: self._get_prior(name) for name in causes}
        if not any(priors.get(name, 1.0) for name in terms):
            return True
        return any(p >= MIN_EXPLAINING_PRIOR for name, p in priors.items() if name not in terms)

    def is_exempt_from_backstops(self, sensor: SensorState) -> bool:
        """Whether `sensor` detects a cause with `skips_backstop` whose present prior is not 0."""
        names = self._exempting_causes
        return bool(names) and any(n in names and self._get_prior(n) for n in sensor.model.causes)

    def _get_prior(self, cause: str) -> float:
        row = self.priors[cause].row if cause in self.priors else 0
        return self.model.causes[cause].priors[row][1]

    def has_open_incident(self, sensor: str) -> bool:
        return any(alert.incident_id and sensor in alert.model.sensors for alert in self.alerts)

    def build_evidence(self, now: float) -> Evidence:
        if self._unknown is None:
            self._unknown = frozenset(name for name, state in self._states.items() if state is None)
        observations, unknown = self._observed.copy(), self._unknown
        from_latest = self._from_latest
        for sensor in self._get_timed_sensors():
            if sensor.name in observations and (finding := sensor.alarm.finding):
                age = now - (finding.latest_start if from_latest else finding.start)
                observations[sensor.name] = Observation(ALARM, finding.get_sounded(now), age)
        if self._interconnected and len(observations) > 1 and (echoes := self._find_echoes(now)):
            observations = {
                name: entry for name, entry in observations.items() if name not in echoes
            }
            unknown = unknown.union(echoes)
        rows = self._get_prior_rows(now)
        return Evidence(observations, unknown, rows, self._assumed, self.previous)

    def _get_timed_sensors(self) -> list[SensorState]:
        """Return the findings whose times can affect a posterior.

        Of equal alarms that do not decay, only the newest can, through the age of its causes.
        """
        if self._timed is None:
            timed, from_latest = [], self._from_latest
            newest: dict[SensorProfile, tuple[float, SensorState]] = {}
            for name, sensor in self.findings.items():
                profile = sensor.model.profile
                if profile.decay_terms or name in self._interconnected:
                    timed.append(sensor)
                elif name in self._observed and (finding := sensor.alarm.finding):
                    start = finding.latest_start if from_latest else finding.start
                    if profile not in newest or start > newest[profile][0]:
                        newest[profile] = start, sensor
            self._timed = timed + [sensor for _, sensor in newest.values()]
        return self._timed

    def _find_echoes(self, now: float) -> set[str]:
        """Return the alarms that another interconnected detector stands for.

        Of detectors whose first and latest alarms start together, the one that has sounded longest
        is the evidence. Alarms that began while the group's `if` held remain one piece of evidence.
        """
        group = self._home.interconnected
        assert group
        contexts = ((self._contexts[name], values) for name, values in group.conditions.items())
        ended_at = min((c.since for c, values in contexts if c.current not in values), default=inf)
        alarms = sorted(
            (finding.start, finding.latest_start, name, finding.get_sounded(now))
            for name, sensor in self.findings.items()
            if name in self._interconnected
            and (finding := sensor.alarm.finding)
            and finding.latest_start < ended_at
        )
        echoes: set[str] = set()
        while alarms:
            start, latest_start, *_ = alarms[0]
            together = {
                name: sounded
                for other_start, other_latest_start, name, sounded in alarms
                if max(other_start - start, abs(other_latest_start - latest_start)) <= group.within
            }
            echoes.update(together.keys() - {max(together, key=together.__getitem__)})
            alarms = [alarm for alarm in alarms if alarm[2] not in together]
        return echoes

    def _get_prior_rows(self, now: float) -> Mapping[str, int]:
        """A cause keeps the highest prior that it has had since `grace` before its alarms began."""
        if self._prior_rows is None:
            self._prior_rows = {name: prior.row for name, prior in self.priors.items()}
        rows = self._prior_rows
        for name, prior in self.priors.items() if self.findings else ():
            if prior.holdovers and (starts := self._find_alarm_starts(prior, now)):
                # Looking back from the latest alarm keeps an earlier one from excusing it.
                start = max(starts) if self._from_latest else min(starts)
                rows = rows | {name: prior.get_highest_row_since(start - self._home.grace)}
        return rows

    def _find_alarm_starts(self, prior: CausePrior, now: float) -> list[float]:
        """Return when each alarm that depends on `prior` began, at most a window before its end."""
        starts, dependents, window = [], prior.model.dependent_sensors, self._home.window
        for name, sensor in self.findings.items():
            if name in dependents and name in self._observed and (finding := sensor.alarm.finding):
                start = finding.latest_start if self._from_latest else finding.start
                earliest = (now if finding.is_sounding else finding.changed_at) - window
                starts.append(start if start > earliest else earliest)
        return starts

    def update_posteriors(self, now: float) -> Evidence:
        """Give each alert its posterior, and return the evidence that it was computed from."""
        evidence = self.evidence = self.build_evidence(now)
        event_time, self.trip_time = now if self.trip_time is None else self.trip_time, None
        posteriors, self.state_count, self.summary = compute_posteriors(self.model, evidence)
        for alert in self.alerts:
            alert.set_posterior(posteriors[alert.name], event_time)
        return evidence

    def plan_next_evaluation(self, now: float, publishes_drift: bool) -> None:
        can_drift = self.findings and self.alerts
        deadline = self._compute_drift_deadline(now, publishes_drift) if can_drift else inf
        for alert in self.alerts:
            if (time := alert.get_deadline(now)) < deadline:
                deadline = time
        self._next_evaluation_at = deadline
        self.is_dormant = not self.summary and self._are_alerts_disabled()
        if self.model.tracked and self._next_step_at == inf:
            step = self._home.step
            boundary = self._origin + (floor((now - self._origin) / step) + 1) * step
            self._next_step_at = boundary if boundary > now else boundary + step

    def _are_alerts_disabled(self) -> bool:
        """Whether events whose prior is zero stay so under any alarm, and no rule applies."""
        for alert in self.alerts:
            priors = (self.priors.get(name) for name in alert.model.event.terms)
            if alert.incident_id or any(prior and prior.holdovers for prior in priors):
                return False
            if any(rule.is_enabled or rule.met_at is not None for rule in alert.backstops):
                return False
        return not self.model.tracked

    def get_deadline(self) -> float:
        return min(self._next_evaluation_at, self._next_step_at, self.health.deadline)

    def advance(self, now: float) -> bool:
        """Close a step that is due, and return whether the component needs an evaluation."""
        is_due = now >= self._next_evaluation_at
        if now >= self._next_step_at:
            self._next_step_at = inf
            before = self.previous
            self.previous = compute_next_previous(self.model, self.build_evidence(now))
            # A belief that has converged needs no more steps until something changes.
            is_due |= not has_converged(before, self.previous) or self._next_evaluation_at != inf
        return is_due

    def _compute_drift_deadline(self, now: float, publishes_drift: bool) -> float:
        """Return the earliest time at which time alone could move an event's odds by its margin."""
        if not (summary := self.summary):
            return inf
        rate, max_remaining, deadline = 0.0, 0.0, inf
        for sensor in self._get_timed_sensors():
            if (finding := sensor.alarm.finding) and finding.is_sounding:
                sounded = finding.get_sounded(now)
                for decay_rate, horizon in sensor.model.decay_terms:
                    if sounded < horizon:
                        rate += decay_rate
        ages, quiet = summary.ages, summary.quiet
        for cause, age in ages.items():
            decay_rate, remaining = quiet.bound_decay(cause, age)
            rate += decay_rate
            if remaining > max_remaining:
                max_remaining = remaining
        for cause, prior in self.priors.items():
            is_relevant = prior.holdovers and (cause in ages or cause in self.model.core)
            for holdover in prior.holdovers if is_relevant else ():
                if (expiry := holdover.ended_at + self._home.grace + self._home.window) > now:
                    deadline = min(deadline, expiry + 0.001)
        if not rate:
            return deadline
        margin = min([alert.get_log_odds_margin(publishes_drift) for alert in self.alerts])
        delay = floor(min(margin / rate, MAX_DRIFT_INTERVAL_SECONDS))
        if 0 < max_remaining < delay:
            delay = ceil(max_remaining)
        return min(deadline, now + max(MIN_DRIFT_INTERVAL_SECONDS, delay))

    def to_record(self) -> TrackedRecord:
        previous = None if self.previous is None else list(self.previous)
        return {"states": self._get_tracked_states(), "previous": previous}

    def restore(self, record: TrackedRecord) -> None:
        if record["states"] == self._get_tracked_states():
            self.previous = record["previous"]

    def _get_tracked_states(self) -> list[list[str]]:
        return [list(get_state_names(self.model.causes[name].spec)) for name in self.model.tracked]


def has_converged(before: Sequence[float] | None, after: Sequence[float] | None) -> bool:
    """Whether a step left the log distribution of the tracked causes unchanged."""
    if before is None or after is None:
        return before is after
    return all(abs(a - b) <= CONVERGENCE_TOLERANCE for a, b in zip(before, after, strict=True))
