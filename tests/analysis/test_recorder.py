"""Differential tests: the features that learning fits against the evidence of a full engine."""

import json
import random

import numpy as np
import pytest

from edged.analysis.learning.features import Timing, compute_timing_evidence, generate_thresholds
from edged.analysis.learning.sensor_history import record_history
from edged.analysis.recorder import UNKNOWN
from edged.config.load import home_from_data
from edged.engine.engine import Engine
from edged.engine.messages import Message
from edged.model.evidence import ALARM, QUIET
from tests.support.ground_truth_home import START

COMMAND_TOPIC = "edged/home/command"
RESOLVE_LEAK = json.dumps({"action": "resolve", "alert": "leak"})
FALSE_ALARM = {"false_alarm": {"every": "1y"}, "trusted": True}


def build_home(**sensor_overrides):
    sensors = {
        "smoke": {"kind": "smoke", "field": "smoke", "where": "!test", "detects": {"fire": 0.9}},
        "motion": {"kind": "motion", "stale_after": "10min", "detects": {"intruder": 0.8}},
        "door": {"kind": "contact", "detects": {"intruder": 0.7, "pet": 0.1}, "hold": "0s"},
        "window": {"kind": "contact", "detects": {"intruder": 0.3}},
        "sink": {"kind": "water", "detects": {"leak": 0.9}},
        "button": {"clears_after": "20s", "detects": {"pet": 0.5}},
        "unlinked": {},
    }
    when = [
        {"if": {"mode": "away"}, "every": "1y"},
        {"if": {"night": "on"}, "every": "5y"},
    ]
    return home_from_data(
        {
            "home": "home",
            "timezone": "UTC",
            "grace": "60s",
            "context": {
                "mode": {"topic": "mode", "stale_after": "20min"},
                "night": {"between": ["00:20", "01:10"]},
            },
            "causes": {
                "fire": {"every": "300y"},
                "leak": {"every": "1d"},
                "pet": {"every": "1d"},
                "intruder": {"every": "100y", "when": when},
            },
            "sensors": {
                name: {"topic": name}
                | (FALSE_ALARM if "detects" in sensor else {})
                | sensor
                | sensor_overrides.get(name, {})
                for name, sensor in sensors.items()
            },
            "alerts": {
                name: {"threshold": 0.01, "backstop": "never"}
                for name in ("fire", "leak", "intruder")
            },
        }
    )


def build_messages(rows):
    """Each row is (seconds, topic, payload) and optionally the retained flag."""
    return [Message(START + time, topic, text.encode(), *flag) for time, topic, text, *flag in rows]


def sample_engine(home, messages, times, read):
    """Return `read(engine)` at each of `times`, from an engine with inference."""
    engine, results, pending = Engine(home, messages[0].time), [], messages[::-1]
    for time in times:
        while pending and pending[-1].time <= time:
            message = pending.pop()
            engine.receive(message.topic, message.payload, message.time, message.retained)
        engine.advance(time)
        results.append(read(engine))
    return results


def sample_engine_evidence(home, messages, times, sensor):
    states = sample_engine(
        home, messages, times, lambda engine: engine.state.sensors[sensor].evidence_state
    )
    return [UNKNOWN if state is None else state for state in states]


def sample_features(history, times, sensor):
    return history.recorder.get_evidence(sensor).sample(np.array(times)).tolist()


@pytest.mark.parametrize(
    ("sensor", "rows", "expected"),
    [
        pytest.param(
            "smoke",
            [(0, "smoke", '{"smoke": false}'), (10, "smoke", '{"smoke": true, "test": true}')],
            {69: QUIET, 71: ALARM},
            id="an alarm with a stuck test flag counts after 60 s",
        ),
        pytest.param(
            "motion",
            [(0, "motion", "off"), (700, "motion", "off", True)],
            {599: QUIET, 710: UNKNOWN},
            id="a retained copy does not revive a stale sensor",
        ),
        pytest.param(
            "motion",
            [
                (0, "mode", "away"),
                (10, "motion", "on"),
                (15, "motion", "off"),
                (20, "mode", "home"),
            ],
            {79: ALARM, 81: QUIET},
            id="grace ends the motion that preceded a change of mode",
        ),
        pytest.param(
            "sink",
            [(0, "sink", "off"), (10, "sink", "on"), (100, COMMAND_TOPIC, RESOLVE_LEAK)],
            {99: ALARM, 101: UNKNOWN},
            id="resolve ends the alarm of a wet sensor",
        ),
    ],
)
def test_learning_applies_the_evidence_rules_of_the_engine(sensor, rows, expected):
    home, messages = build_home(), build_messages([*rows, (1000, "unrelated", "")])
    times = [START + seconds for seconds in expected]
    features = sample_features(record_history(home, messages), times, sensor)
    assert features == sample_engine_evidence(home, messages, times, sensor)
    assert features == list(expected.values())


def generate_messages(rng):
    """Return about four hours of messages, at whole seconds so that timers often coincide."""
    rows, time = [(0, "mode", "away", True)], 0
    topics = [*build_home().sensors, "motion", "sink", "mode", COMMAND_TOPIC]
    for _ in range(250):
        time += rng.choice([2, 2, 5, 20, 60, 60, 300])
        topic = rng.choice(topics)
        payload = rng.choice(["on", "on", "off", "off", "off", "unavailable", "garbage"])
        if topic == "smoke":
            payload = json.dumps({"smoke": payload == "on", "test": rng.random() < 0.5})
        elif topic == "mode":
            payload = rng.choice(["away", "home"])
        elif topic == COMMAND_TOPIC:
            payload = RESOLVE_LEAK
        rows.append((time, topic, payload, topic != COMMAND_TOPIC and rng.random() < 0.1))
    return build_messages(rows)


def remove_refused_commands(home, messages):
    """Return `messages` as the daemon stores them: without the commands that it refused."""
    engine, accepted = Engine(home, messages[0].time), []
    for message in messages:
        events = engine.receive(message.topic, message.payload, message.time, message.retained)
        if message.topic != COMMAND_TOPIC or events[-1].payload["ok"]:
            accepted.append(message)
    return accepted


@pytest.mark.parametrize("seed", range(8))
def test_the_recorded_evidence_equals_that_of_the_engine(seed):
    rng = random.Random(seed)
    original = build_home()
    holds = {
        name: {"hold": f"{rng.choice([0, 60, 240, 1800]):g}s"}
        for name in ("smoke", "motion", "window", "sink", "button", "unlinked")
    }
    for home in (original, build_home(**holds)):
        # Whether a retained clear ends a live safety alarm depends on its alert, which the
        # recorder does not compute.
        messages = [m for m in generate_messages(rng) if not (m.retained and m.topic == "smoke")]
        messages = remove_refused_commands(home, messages)
        history = record_history(home, messages)
        times = np.arange(START + 1.5, history.end, 13).tolist()
        engine_states = sample_engine(
            home,
            messages,
            times,
            lambda engine: [sensor.evidence_state for sensor in engine.state.sensors.values()],
        )
        for name, states in zip(home.sensors, zip(*engine_states, strict=True), strict=True):
            expected = [UNKNOWN if state is None else state for state in states]
            assert sample_features(history, times, name) == expected, name


@pytest.mark.parametrize("seed", range(4))
def test_prior_rows_equal_those_of_the_engine(seed):
    home, messages = build_home(), generate_messages(random.Random(seed))
    history = record_history(home, messages)
    times = np.arange(START + 1.5, history.end, 7)

    def read_row(engine):
        (prior,) = (
            entry.priors["intruder"]
            for entry in engine.state.components
            if "intruder" in entry.priors
        )
        return prior.get_highest_row_since(engine.state.time - home.grace)

    rows = history.recorder.compute_highest_prior_rows("intruder", times - home.grace, times)
    assert rows.tolist() == sample_engine(home, messages, times.tolist(), read_row)
    assert set(rows) == {0, 1, 2}


@pytest.mark.parametrize("timing", [Timing(0, 0), Timing(0, 120), Timing(90, 0), Timing(90, 90)])
def test_threshold_features_equal_the_evidence_of_the_engine(timing):
    numbers = 50 + np.cumsum(np.random.default_rng(1).normal(0, 1, 200)).round(1) % 6
    messages = build_messages((60 * i, "unlinked", str(value)) for i, value in enumerate(numbers))
    times = np.arange(START + 1.5, messages[-1].time, 17)
    candidates = list(
        generate_thresholds(*record_history(build_home(), messages).numbers["unlinked"])
    )
    for (value, within), series in (candidates[3], candidates[9]):
        keys = {"rise": {"by": value, "within": f"{within}s"}} if within else {"above": value}
        home = build_home(unlinked=keys | {"for": f"{timing.delay}s", "hold": f"{timing.hold}s"})
        is_alarm = compute_timing_evidence(series.get_alarm_intervals(np.inf), timing, times)
        states = sample_engine_evidence(home, messages, times.tolist(), "unlinked")
        assert is_alarm.tolist() == [state == ALARM for state in states]
        assert {ALARM, QUIET} <= set(states)
