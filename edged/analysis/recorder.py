"""Replays a history through the engine, and records the changes of its state as time series.

`learn`, `score`, `report` and `compare` all read a history through this module, so the rules that
turn messages into evidence exist only in the engine.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from edged.analysis.intervals import FloatArray, IntArray, Intervals, merge_intervals
from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.schema import Home
from edged.engine.engine import Engine
from edged.engine.events import (
    AlertRaised,
    ContextChanged,
    PriorChanged,
    SensorChanged,
    StateChanged,
)
from edged.engine.messages import Message
from edged.engine.prior import CausePrior
from edged.model.evidence import ALARM

UNKNOWN = -1  # the state of a sensor that is no evidence

Value = TypeVar("Value", bound=Hashable)


class StateSeries(NamedTuple):
    """Each state holds from its time until the next. Before the first, the state is `initial`."""

    times: FloatArray
    states: IntArray
    initial: int = UNKNOWN

    def sample(self, times: FloatArray) -> IntArray:
        indices = np.searchsorted(self.times, times, "right")
        return np.asarray(np.r_[self.initial, self.states][indices])

    def get_alarm_intervals(self, end: float) -> Intervals:
        ends = np.r_[self.times[1:], end][: len(self.times)]
        return merge_intervals(np.column_stack([self.times, ends])[self.states == ALARM])


class ChangeLog(Generic[Value]):
    """Timed values, of which few are distinct, stored in 12 bytes each."""

    def __init__(self) -> None:
        self._times, self._codes = array("d"), array("i")
        self._code_by_value: dict[Value, int] = {}

    def append(self, time: float, value: Value) -> None:
        codes = self._code_by_value
        self._times.append(time)
        self._codes.append(codes.setdefault(value, len(codes)))

    def to_series(self, encode: Callable[[Value], int], initial: int = UNKNOWN) -> StateSeries:
        """Return the entries at which `encode(value)` changes."""
        table = np.array([encode(value) for value in self._code_by_value], dtype=np.int32)
        states = table[np.asarray(self._codes)]
        is_change = np.diff(states, prepend=initial) != 0
        return StateSeries(np.asarray(self._times)[is_change], states[is_change], initial)


# A sensor's reported value (None while it is offline), its state without `hold`, and its evidence.
SensorEntry = tuple[str | None, int | None, int | None]


class HistoryRecorder:
    """Call `feed` with each message in order, and then `advance_to` with the end time.

    Without `inference` there are no posteriors, alerts or broken sensors. Without `trace`, only
    posteriors and alerts are recorded. `on_alert` receives each alert and its time.
    """

    def __init__(
        self,
        home: Home,
        start: float,
        *,
        inference: bool,
        trace: bool = True,
        on_alert: Callable[[float, AlertRaised], None] = lambda time, alert: None,
    ) -> None:
        self._engine = Engine(home, start, inference=inference, trace=trace)
        self._driver = ReplayDriver(self._engine, start) if inference else None
        self._on_alert = on_alert
        self.model = self._engine.state.model
        self.filters = self._engine.filters
        self.unreadable_sensors: set[str] = set()  # those that have had an unreadable payload
        self._sensors: dict[str, ChangeLog[SensorEntry]] = defaultdict(ChangeLog)
        self._contexts: dict[str, ChangeLog[str | None]] = defaultdict(ChangeLog)
        self._priors: dict[str, list[PriorChanged]] = defaultdict(list)
        self._alert_states: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._last_edge_times: dict[str, float | None] = {
            name: None
            for name, sensor in self.model.sensors.items()
            if sensor.traits.is_edge_triggered
        }

    def feed(self, message: Message) -> None:
        if self._driver:
            self._record_publications(self._driver.advance_before(message))
            self._record_publications(self._driver.receive(message))
        else:
            # Traced events carry their own times, so the engine need not be woken at each timer.
            time, topic, payload, retained = message
            self._engine.receive(topic, payload, time, retained)
        self._record_changes()

    def advance_to(self, time: float) -> None:
        if self._driver:
            self._record_publications(self._driver.iterate_until(time))
        else:
            self._engine.advance(time)
        self._record_changes()

    def _record_publications(self, events: Iterable[TimedEvent]) -> None:
        for time, event in events:
            if isinstance(event, StateChanged):
                state = event.payload
                self._alert_states[event.name].extend((time, state["posterior"], state["active"]))
            elif isinstance(event, AlertRaised):
                self._on_alert(time, event)

    def _record_changes(self) -> None:
        for event in self._engine.take_events():
            if isinstance(event, SensorChanged):
                self._record_sensor(event)
            elif isinstance(event, ContextChanged):
                self._contexts[event.name].append(event.time, event.value)
            elif isinstance(event, PriorChanged):
                self._priors[event.cause].append(event)

    def _record_sensor(self, event: SensorChanged) -> None:
        time, name, snapshot = event
        log, evidence = self._sensors[name], snapshot.evidence_state
        value = snapshot.value if snapshot.is_online or snapshot.is_sounding else None
        if name in self._last_edge_times:
            edge_time = snapshot.finding_changed_at
            if edge_time not in (None, self._last_edge_times[name]):
                log.append(time, (value, ALARM, evidence))  # an alarm of zero duration
            self._last_edge_times[name] = edge_time
        log.append(
            time, (value, ALARM if snapshot.is_sounding else snapshot.reading_state, evidence)
        )
        if snapshot.status == "unreadable":
            self.unreadable_sensors.add(name)

    def get_values(self, name: str, encode: Callable[[str | None], int]) -> StateSeries:
        """Return the encoded values of a sensor or context. None stands for no current value."""
        if name in self.model.sensors:
            return self._sensors[name].to_series(lambda entry: encode(entry[0]), encode(None))
        return self._contexts[name].to_series(encode, encode(None))

    def get_states(self, sensor: str) -> StateSeries:
        """Return the evidence that `sensor` would give if its `hold` were zero."""
        return self._sensors[sensor].to_series(lambda entry: _encode_state(entry[1]))

    def get_evidence(self, sensor: str) -> StateSeries:
        return self._sensors[sensor].to_series(lambda entry: _encode_state(entry[2]))

    def get_alert_states(self, alert: str) -> FloatArray:
        """Return a (time, posterior, is active) row for each published state of `alert`."""
        return np.array(self._alert_states[alert]).reshape(-1, 3)

    def get_prior_rows(self, cause: str) -> StateSeries:
        changes = self._priors[cause]
        times = np.array([change.time for change in changes])
        return StateSeries(times, np.array([change.row for change in changes], dtype=int), 0)

    def compute_highest_prior_rows(
        self, cause: str, starts: FloatArray, ends: FloatArray
    ) -> IntArray:
        """Return the prior row that applies at each of `ends`, looking back to its `starts`."""
        series = self.get_prior_rows(cause)
        rows, start_rows = series.sample(ends), series.sample(starts)
        first, last = (np.searchsorted(series.times, times, "right") for times in (starts, ends))
        for index in np.flatnonzero(first < last).tolist():
            prior = CausePrior(self.model.causes[cause], self.model.home.grace)
            prior.row = int(start_rows[index])
            for change in self._priors[cause][first[index] : last[index]]:
                prior.set_row(change.row, change.time, change.is_held_over)
            rows[index] = prior.get_highest_row_since(starts[index])
        return rows


def _encode_state(state: int | None) -> int:
    return UNKNOWN if state is None else state
