"""The readings, posteriors and alerts of a replay, in the form that the report draws."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from math import inf
from typing import NamedTuple

from edged.analysis.recorder import HistoryRecorder
from edged.config.schema import Home
from edged.config.values import ON
from edged.engine.events import AlertRaised
from edged.engine.messages import Message
from edged.engine.payloads import AlertPayload
from edged.engine.times import format_time
from edged.errors import InputError

UNKNOWN_LABEL = "unknown"
MAX_KEPT_ALERT_COUNT = 10


class SentAlerts(NamedTuple):
    times: list[float]
    posteriors: list[float]


class ReplayTrace:
    def __init__(
        self, home: Home, messages: Iterable[Message], since: float = -inf, until: float = inf
    ) -> None:
        self.label_codes = {UNKNOWN_LABEL: 0}  # `readings` holds these codes as its states
        self.sent: dict[str, SentAlerts] = defaultdict(lambda: SentAlerts([], []))
        self.first_alerts: dict[str, list[AlertPayload]] = defaultdict(list)
        recorder, last_time = None, -inf
        for message in takewhile(lambda message: message.time <= until, messages):
            last_time = max(last_time, message.time)
            if not recorder:
                self.start = max(since, last_time)
                recorder = HistoryRecorder(
                    home, last_time, inference=True, on_alert=self._add_alert
                )
            recorder.feed(message)
        if not recorder or last_time < since:
            raise InputError("the history has no message" + _format_range(since, until))
        # An alarm in the last message may take up to a window to raise an alert.
        self.end = until if until < inf else last_time + home.window
        recorder.advance_to(self.end)
        self.alert_states = {name: recorder.get_alert_states(name) for name in home.alerts}
        binary_sensors = {name for name, sensor in home.sensors.items() if not sensor.states}
        self.readings = {
            name: recorder.get_values(name, partial(self._encode_value, name in binary_sensors))
            for name in (*home.context, *home.sensors)
        }

    def _add_alert(self, time: float, alert: AlertRaised) -> None:
        if time < self.start:
            return
        sent, kept = self.sent[alert.name], self.first_alerts[alert.name]
        sent.times.append(time)
        sent.posteriors.append(alert.payload["posterior"])
        if len(kept) < MAX_KEPT_ALERT_COUNT and alert.payload["reason"] != "reminder":
            kept.append(alert.payload)

    def _encode_value(self, is_binary_sensor: bool, value: str | None) -> int:
        if value and is_binary_sensor:
            value = "alarm" if value == ON else "clear"
        return self.label_codes.setdefault(value or UNKNOWN_LABEL, len(self.label_codes))


def _format_range(since: float, until: float) -> str:
    limits = (("from", since), ("until", until))
    return "".join(f" {word} {format_time(time)}" for word, time in limits if abs(time) < inf)
