"""A simulated home with known true parameters, and a home file with wrong initial guesses."""

from datetime import UTC, datetime

import numpy as np

from edged.analysis.intervals import merge_intervals
from edged.config.values import DAY, HOUR
from edged.engine.messages import Label, Message

START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()

CAUSES = """\
  fire_N: {every: 300y}
  cooking_N: {every: 3d, lasts: 1min}  # toast, mostly
  cat_N: {every: 12h}
"""
SENSORS = """\
  smoke_N:
    kind: smoke
    topic: smoke_N
    detects: {fire_N: 0.85, cooking_N: 0.9}
    false_alarm: {every: 30d, lasts: 10s}
  hall_N:
    kind: smoke
    topic: hall_N
    detects: {fire_N: 0.8, cooking_N: 0.1}
    false_alarm: {every: 30d, lasts: 10s}
  low_N: {topic: low_N, detects: {cat_N: 0.5}, false_alarm: {every: 5d}}
  high_N: {topic: high_N, detects: {cat_N: 0.5}, false_alarm: {every: 5d}}
  flap_N: {topic: flap_N, detects: {cat_N: 0.5}, false_alarm: {every: 5d}}
"""
ALERTS = "  fire_N: {threshold: 0.05, backstop: 10min}\n"

EVERY = {"cooking": DAY, "cat": 4 * HOUR}
LASTS = {"cooking": 30.0, "cat": 15.0}
DETECTS = {
    "smoke": {"cooking": 0.7},
    "hall": {"cooking": 0.3},
    "low": {"cat": 0.8},
    "high": {"cat": 0.3},
    "flap": {"cat": 0.6},
}
FALSE_EVERY = {"smoke": 8 * DAY, "hall": 8 * DAY, "low": DAY, "high": 2 * DAY, "flap": DAY}
FALSE_LASTS = 5.0


def build_home_text(rooms=1):
    def repeat_for_rooms(text):
        return "".join(text.replace("_N", f"_{room}") for room in range(rooms))

    return (
        f"# My guesses.\ntimezone: UTC\ncauses:\n{repeat_for_rooms(CAUSES)}\n"
        f"sensors:\n{repeat_for_rooms(SENSORS)}\nalerts:\n{repeat_for_rooms(ALERTS)}"
    )


def get_true_parameters(room=0):
    """Return the true values by their key path in the home file."""
    parameters = {("causes", f"{cause}_{room}", "every"): mean for cause, mean in EVERY.items()}
    parameters["causes", f"cooking_{room}", "lasts"] = LASTS["cooking"]
    for sensor, detects in DETECTS.items():
        path = "sensors", f"{sensor}_{room}"
        parameters |= {
            (*path, "detects", f"{cause}_{room}"): probability
            for cause, probability in detects.items()
        }
        parameters[*path, "false_alarm", "every"] = FALSE_EVERY[sensor]
        if "cooking" in detects:
            parameters[*path, "false_alarm", "lasts"] = FALSE_LASTS
    return parameters


def sample_arrivals(rng, days, every):
    return np.sort(START + 600 + rng.random(rng.poisson(days * DAY / every)) * (days * DAY - 3600))


def build_messages(alarm_intervals, days):
    """Return the on and off messages for each topic's (start, end) rows."""
    messages = [Message(START, topic, b"off", True) for topic in alarm_intervals]
    for topic, rows in alarm_intervals.items():
        for start, end in merge_intervals(rows).tolist():
            messages += [Message(start, topic, b"on"), Message(end, topic, b"off")]
    messages.append(Message(START + days * DAY, "unrelated", b""))
    return sorted(messages, key=lambda message: message.time)


def simulate(seed, days, rooms=1, labelled_fraction=1.0, cat_rate_factor=1.0):
    """Return messages and labels. `labelled_fraction` applies to cooking; the cat has no labels."""
    rng, alarm_intervals, labels = np.random.default_rng(seed), {}, []
    for room in range(rooms):
        events = {"cooking": sample_arrivals(rng, days, EVERY["cooking"])}
        events["cat"] = sample_arrivals(rng, days, EVERY["cat"] / cat_rate_factor)
        labelled_times = events["cooking"][rng.random(len(events["cooking"])) < labelled_fraction]
        labels += [Label(time, time + 120, f"cooking_{room}") for time in labelled_times.tolist()]
        for sensor, detects in DETECTS.items():
            starts = sample_arrivals(rng, days, FALSE_EVERY[sensor])
            rows = [np.column_stack([starts, starts + rng.exponential(FALSE_LASTS, len(starts))])]
            for cause, probability in detects.items():
                starts = events[cause][rng.random(len(events[cause])) < probability]
                starts = starts + rng.uniform(0, 60, len(starts))
                ends = starts + rng.exponential(LASTS[cause], len(starts))
                rows.append(np.column_stack([starts, ends]))
            alarm_intervals[f"{sensor}_{room}"] = np.vstack(rows)
    return build_messages(alarm_intervals, days), labels
