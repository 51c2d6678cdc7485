"""Replays the stored messages around one timeline entry, to recover its posterior over time."""

from math import inf
from typing import NamedTuple

from edged.analysis.explain import Explanation, believed_at
from edged.analysis.incident_index import TimelineEntry
from edged.analysis.recorder import HistoryRecorder
from edged.config.schema import Home
from edged.config.values import HOUR, MINUTE
from edged.engine.engine import Engine
from edged.engine.messages import Message
from edged.storage.history_reader import HistoryReader

# Before this, only the last message of each topic is replayed. Backstops accumulate for an hour.
FULL_REPLAY_SECONDS = 2 * HOUR
MAX_TRACE_SECONDS = 6 * HOUR
LEAD_SECONDS = 20.0
COMMITS_PER_READ = 400
MAX_READ_COUNT = 500  # in each direction
MAX_LOOKBACK_MESSAGE_COUNT = 5000


class IncidentTrace(NamedTuple):
    times: list[float]
    posteriors: list[float]
    # Only for an advisory, at the time of the highest posterior. An alert stores its own evidence.
    explanation: Explanation | None = None
    rival: tuple[str, float] | None = None  # the likeliest other cause, with its posterior


def trace_entry(
    reader: HistoryReader, home: Home, entry: TimelineEntry, now: float
) -> IncidentTrace | None:
    """Return None if `home` no longer has the alert of `entry`, or its messages are gone."""
    if entry.alert not in home.alerts:
        return None
    is_advisory = entry.type != "incident"
    start = entry.time - 5 * MINUTE if is_advisory else entry.first_alarm_at - LEAD_SECONDS
    start = max(start, entry.time - MAX_TRACE_SECONDS)
    last = entry.time if is_advisory else entry.closed_at or inf
    end = min(now, last + LEAD_SECONDS, entry.time + MAX_TRACE_SECONDS)
    number = min(entry.commit_numbers)
    messages = _read_before(reader, home, number, start - FULL_REPLAY_SECONDS)
    messages += _read_until(reader, home.name, number, end)
    if not messages:
        return None
    recorder = HistoryRecorder(home, messages[0].time, inference=True, trace=False)
    for message in messages:
        recorder.feed(message)
    recorder.advance_to(end)
    states = recorder.get_alert_states(entry.alert)[:, :2].tolist()
    before = [posterior for time, posterior in states if time <= start]
    points = [(time, posterior) for time, posterior in states if time > start]
    if before:
        start = max(start, points[0][0] - LEAD_SECONDS) if points and is_advisory else start
        points.insert(0, (start, before[-1]))
    if not points:
        return None
    peak_time = max(points, key=lambda point: point[1])[0]
    points.append((end, points[-1][1]))
    times, posteriors = map(list, zip(*points, strict=True))
    if not is_advisory:
        return IncidentTrace(times, posteriors)
    explanation = believed_at(home, messages, max(peak_time, messages[0].time))
    rival = _find_rival(home, entry.alert, explanation)
    return IncidentTrace(times, posteriors, explanation, rival)


def _find_rival(home: Home, alert: str, explanation: Explanation) -> tuple[str, float] | None:
    events = {cause for cause, _ in home.get_event_terms(alert)}
    rivals = [
        (cause, posterior)
        for item in explanation.alerts[alert]["evidence"]
        if item["state"] == "alarm"
        for cause in home.sensors[item["sensor"]].detects
        if cause not in events and isinstance(posterior := explanation.causes.get(cause), float)
    ]
    return max(rivals, key=lambda rival: rival[1], default=None)


def _read_before(reader: HistoryReader, home: Home, number: int, cutoff: float) -> list[Message]:
    """Return the inputs before commit `number`; before `cutoff`, only each topic's last one."""
    command_topic = Engine(home, 0.0, inference=False).command_topic
    kept: list[Message] = []
    seen_topics: set[str] = set()
    older_count = 0
    for stop in range(number, 0, -COMMITS_PER_READ)[:MAX_READ_COUNT]:
        numbers = range(stop - COMMITS_PER_READ, stop)
        for message in reversed(reader.read_inputs(home.name, numbers)):
            if message.time < cutoff:
                older_count += 1
                if message.topic in seen_topics:
                    continue
                # Of the commands, the last `arm` or `disarm` still applies.
                if message.topic != command_topic or b'arm"' in message.payload:
                    seen_topics.add(message.topic)
            kept.append(message)
        if older_count >= MAX_LOOKBACK_MESSAGE_COUNT:
            break
    return kept[::-1]


def _read_until(reader: HistoryReader, home_name: str, number: int, end: float) -> list[Message]:
    messages: list[Message] = []
    for start in range(number, reader.get_commit_range().stop, COMMITS_PER_READ)[:MAX_READ_COUNT]:
        messages += reader.read_inputs(home_name, range(start, start + COMMITS_PER_READ))
        if messages and messages[-1].time > end:
            break
    return [message for message in messages if message.time <= end]
