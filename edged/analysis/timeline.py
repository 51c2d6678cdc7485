"""Replays decoded values, recorded or synthetic, through one connected component of a home.

A timeline holds values such as `on`, not payloads, so it suits any home that has the same sensor
names, however their messages are decoded. It has no tamper signals, commands or panel phases.
"""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from edged.analysis.recorder import UNKNOWN, HistoryRecorder, StateSeries
from edged.analysis.replay import replay_events
from edged.config.network import find_components
from edged.config.schema import DEVICE_SIGNALS, Home, Source
from edged.config.values import OFF, ON
from edged.engine.events import AlertRaised
from edged.engine.messages import Message

SourceT = TypeVar("SourceT", bound=Source)

UNAVAILABLE = "unavailable"
_TOPIC_PREFIX = "timeline/"
_DECODING_KEYS = ({*Source.model_fields} - {"name"}) | {*DEVICE_SIGNALS, "cuts", "bridge", "ieee"}


class Timeline(NamedTuple):
    start: float
    end: float
    initial_values: dict[str, str]  # by sensor or context
    changes: list[tuple[float, str, str]]  # time, name and value, in time order


class TimelineReplayer:
    """Replays timelines for `alert`. Without `use_clock`, they also set the `between` contexts."""

    def __init__(self, home: Home, alert: str, *, use_clock: bool = True) -> None:
        component = next(entry for entry in find_components(home) if alert in entry.alerts)
        sections = {
            "context": {
                name: spec
                if spec.between and use_clock
                else _remove_decoding(name, spec, "between")
                for name, spec in home.context.items()
            },
            "causes": {name: home.causes[name] for name in component.causes},
            "sensors": {n: _remove_decoding(n, home.sensors[n]) for n in component.sensors},
            "alerts": {alert: home.alerts[alert]},
        }
        self.home = home.model_copy(update=sections)

    def find_opening_time(self, timeline: Timeline) -> float:
        """Return when the first incident opens, or infinity."""
        initial = (
            Message(timeline.start, _TOPIC_PREFIX + name, value.encode(), True)
            for name, value in timeline.initial_values.items()
        )
        changes = (
            Message(time, _TOPIC_PREFIX + name, value.encode())
            for time, name, value in timeline.changes
        )
        events = replay_events(self.home, [*initial, *changes], timeline.end, publishes_drift=False)
        return next((time for time, event in events if isinstance(event, AlertRaised)), inf)


def _remove_decoding(name: str, spec: SourceT, *further_keys: str) -> SourceT:
    fields = type(spec).model_fields
    keys = fields.keys() & {*_DECODING_KEYS, *further_keys}
    defaults = {key: fields[key].default for key in keys}
    return spec.model_copy(update=defaults | {"topic": (_TOPIC_PREFIX + name,)})


class RecordedValues:
    """The values of the sensors and contexts of a recorded history."""

    def __init__(self, recorder: HistoryRecorder) -> None:
        self._recorder = recorder
        self._series: dict[str, tuple[StateSeries, list[str]]] = {}

    def get_series(self, name: str) -> tuple[StateSeries, list[str]]:
        """Return the series of `name`, and the value of each state. UNKNOWN indexes the last."""
        if name not in self._series:
            codes: dict[str | None, int] = {None: UNKNOWN}
            series = self._recorder.get_values(name, partial(_assign_code, codes))
            values = [value for value in codes if value is not None]
            self._series[name] = series, [*values, UNAVAILABLE]
        return self._series[name]

    def set_series(self, name: str, series: StateSeries, values: Iterable[str]) -> None:
        """Supply the values of a sensor that the recorded home lacked or could not decode."""
        self._series[name] = series, [*values, UNAVAILABLE]

    def get_value(self, name: str, time: float) -> str:
        series, values = self.get_series(name)
        index = int(series.times.searchsorted(time, "right"))
        return values[series.states[index - 1] if index else UNKNOWN]

    def build_timeline(self, sensors: Iterable[str], start: float, end: float) -> Timeline:
        """Return the values of `sensors` and of every context from `start` to `end`."""
        initial_values, changes = {}, []
        for name in (*self._recorder.model.home.context, *sensors):
            series, values = self.get_series(name)
            previous = initial_values[name] = self.get_value(name, start)
            for index in range(*np.searchsorted(series.times, (start, end), "right")):
                time, value = float(series.times[index]), values[series.states[index]]
                if (previous, value) == (ON, UNAVAILABLE):
                    changes.append((time, name, OFF))  # UNAVAILABLE alone ends no alarm
                changes.append((time, name, previous := value))
        return Timeline(start, end, initial_values, sorted(changes, key=lambda change: change[0]))


def _assign_code(codes: dict[str | None, int], value: str | None) -> int:
    """Number the values from 0, after the entry for None."""
    return codes.setdefault(value, len(codes) - 1)
