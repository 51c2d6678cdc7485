"""Scores each sensor's readings against those of the others, to tell broken from working.

A chattering sensor is modelled as sounding in every other window, a dead one as never sounding,
and a broken many-state sensor as showing each state equally often. Only changes are scored, at
most one per window, so that a tank that stays low for a week counts once.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import exp, inf, log, log1p
from typing import NamedTuple

from edged.config.values import DAY, OFF
from edged.engine.fault_score import FaultScore
from edged.engine.readings import Change
from edged.engine.sensor import SensorState
from edged.model.attribution import compute_conditional_log_probabilities
from edged.model.component import ComponentModel
from edged.model.evidence import ALARM, QUIET, Evidence, Observation

LOG_CHATTER_PROBABILITY = log(0.5)
# Silence counts against a sensor only where an alarm was at least twice as likely.
LOG_SURPRISING_SILENCE = log(1 / 3)
SLOW_DECAY_PER_SECOND = 0.25 / DAY
MIN_ASSESSMENT_DELAY_SECONDS = 1.0
# Scoring sensors together is quadratic and must not delay an alarm. The rest are scored later.
MAX_ASSESSED_SENSOR_COUNT = 64
MAX_ASSESSMENT_STATE_COUNT = 1 << 21


class FaultScores(NamedTuple):
    erratic: FaultScore
    dead: FaultScore


class HealthAssessor:
    """Collects the changes of one component's sensors, and scores them after a delay."""

    def __init__(
        self, model: ComponentModel, sensors: Mapping[str, SensorState], window: float
    ) -> None:
        self.deadline = inf
        self._model = model
        self._sensors = sensors
        self._window = window
        # The silence of a slower sensor says nothing, because it may respond after the assessment.
        self._has_prompt_sensor = any(
            sensor.spec.responds_within <= window for sensor in model.sensors.values()
        )
        self._previous_states: dict[str, int] = {}
        self._next_allowed = {name: inf for name in sensors if model.sensors[name].spec.trusted}

    def add_change(self, sensor: SensorState, change: Change, now: float) -> None:
        """Schedule an assessment for when the sensor's neighbours have had time to respond."""
        spec = sensor.model.spec
        if now < self._get_next_allowed(sensor.name):
            return
        if change.trip_time is not None:
            self._previous_states[sensor.name] = QUIET
        elif spec.states and change.previous_value is not None:
            self._previous_states[sensor.name] = spec.states.index(change.previous_value)
        else:
            return
        delay = max(min(spec.responds_within, self._window), MIN_ASSESSMENT_DELAY_SECONDS)
        self.deadline = min(self.deadline, now + delay)

    def assess(self, evidence: Evidence, state_count: int, now: float) -> dict[str, FaultScores]:
        """Return new scores for the changed sensors and their silent neighbours."""
        previous_states, self._previous_states, self.deadline = self._previous_states, {}, inf
        sensors, evidence = self._sensors, evidence.remove_times()
        tripped = {name: Observation() for name in previous_states if self._is_binary(name)}
        with_trips = evidence._replace(observations={**evidence.observations, **tripped})
        changed = self._select_longest_waiting(previous_states)
        silent = self._select_longest_waiting(self._find_silent_neighbours(with_trips, now))
        scores = {
            name: FaultScores(sensors[name].erratic_score, sensors[name].dead_score)
            for name in (*changed, *silent)
        }
        binary = [name for name in scores if self._is_binary(name)]
        binary = binary[: max(1, MAX_ASSESSMENT_STATE_COUNT // state_count)]
        quiet = dict.fromkeys(silent, Observation(QUIET))
        with_trips = evidence._replace(observations={**with_trips.observations, **quiet})
        conditionals = compute_conditional_log_probabilities(self._model, with_trips, binary)
        for name, log_probability in conditionals.items():
            scores[name] = self._score_binary(scores[name], name in tripped, log_probability, now)
        for name in changed:
            log_factor = self._score_transition(evidence, name, previous_states[name])
            if log_factor is not None:
                erratic = scores[name].erratic.add(log_factor, now, SLOW_DECAY_PER_SECOND)
                scores[name] = scores[name]._replace(erratic=erratic)
        for name in scores:
            # The assessment delay is subtracted, so that assessments come one window apart.
            responds_within = self._model.sensors[name].spec.responds_within
            self._next_allowed[name] = now + max(0, self._window - responds_within)
        return scores

    def _is_binary(self, name: str) -> bool:
        return not self._model.sensors[name].spec.states

    def _get_next_allowed(self, name: str) -> float:
        return self._next_allowed.get(name, -inf)

    def _select_longest_waiting(self, names: Iterable[str]) -> Sequence[str]:
        return sorted(names, key=self._get_next_allowed)[:MAX_ASSESSED_SENSOR_COUNT]

    def _find_silent_neighbours(self, evidence: Evidence, now: float) -> list[str]:
        """Return the sensors that were quiet while two working sensors of their cause sounded."""
        if not self._has_prompt_sensor:
            return []
        alarm_counts: dict[str, int] = {}
        for name, observation in evidence.observations.items():
            if observation.state == ALARM and not self._sensors[name].is_broken:
                for cause in self._model.sensors[name].causes:
                    alarm_counts[cause] = alarm_counts.get(cause, 0) + 1
        neighbours = dict.fromkeys(
            name
            for cause, count in alarm_counts.items()
            if count >= 2
            for names in self._model.causes[cause].sensor_groups.values()
            for name in names
        )
        return [
            name
            for name in neighbours
            if (sensor := self._sensors[name]).value == OFF
            and sensor.is_online
            and not sensor.finding
            and name not in evidence.observations
            and now >= self._get_next_allowed(name)
            and sensor.model.spec.responds_within <= self._window
        ]

    def _score_binary(
        self, scores: FaultScores, has_tripped: bool, log_probability: float, now: float
    ) -> FaultScores:
        erratic, dead = scores
        if has_tripped:
            # The decay credits each window as quiet. This one was not, so its credit is undone.
            credit = min(-LOG_CHATTER_PROBABILITY, erratic.get_score(now))
            log_factor = LOG_CHATTER_PROBABILITY - log_probability + credit
            erratic = erratic.add(log_factor, now, -LOG_CHATTER_PROBABILITY / self._window)
        elif log_probability < LOG_SURPRISING_SILENCE:
            dead = dead.add(-log_probability, now, SLOW_DECAY_PER_SECOND)
        return FaultScores(erratic, dead)

    def _score_transition(self, evidence: Evidence, name: str, previous: int) -> float | None:
        """Return the log Bayes factor of a many-state sensor's change from state `previous`."""
        states, value = self._model.sensors[name].spec.states, self._sensors[name].value
        if not states or value is None or (current := states.index(value)) == previous:
            return None
        log_current, log_previous = (
            compute_conditional_log_probabilities(
                self._model,
                evidence._replace(observations={**evidence.observations, name: Observation(state)}),
                [name],
            ).get(name, 0.0)
            for state in (current, previous)
        )
        if exp(log_previous) >= 1:
            return None
        return -log(len(states) - 1) - (log_current - log1p(-exp(log_previous)))
