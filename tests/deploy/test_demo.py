"""`edged demo`, from start to end."""

import os
import signal
import subprocess
import sys
from importlib.resources import files

import psutil
import pytest

from edged.analysis.replay import replay
from edged.config.load import load_home, parse_home
from edged.demo.scenario import (
    GAP_SECONDS,
    IDLE_PAYLOADS,
    SCENARIOS,
    SETTLE_SECONDS,
    SPEED_FACTOR,
    build_time_scaled_home,
)
from edged.engine.messages import Message

DEMO_COMMAND = [sys.executable, "-m", "edged", "demo"]


def test_only_the_emergencies_alert_and_reach_people(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "EDGED_PREFIX": "a/real/installation"}
    demo = subprocess.run(DEMO_COMMAND, capture_output=True, text=True, env=env)
    assert (demo.returncode, demo.stderr) == (0, "")
    _, toast, cat, fire, burglar, leak, _ = demo.stdout.split("\n\n")
    assert "NO ALERT  Fire peaked at 0.0" in toast and "cause: cooking, 9" in toast
    assert "NO ALERT  Intruder peaked at 0.0" in cat and "cause: pet, 9" in cat
    assert "  ALERT  Fire alarm: Kitchen" in fire and "The threshold opened it" in fire
    assert "  ALERT  Intruder: Back door" in burglar and "Back door opened" in burglar
    assert "The owner, by ntfy at priority 5: Fire alarm: Kitchen" in demo.stdout
    assert 'The valve gets {"state": "OFF"}' in leak
    assert "The neighbour, by email: Leak: Kitchen" in leak
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_leaves_no_process_or_file(tmp_path, signal_number):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        DEMO_COMMAND, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env
    ) as demo:
        demo.stdout.readline()
        children = psutil.Process(demo.pid).children()
        demo.send_signal(signal_number)
        assert (demo.communicate()[1], demo.returncode) == (b"", 130)
    assert [child.is_running() for child in children] == [False, False]  # the daemon and ntfy
    assert list(tmp_path.iterdir()) == []


def replay_alert_posteriors(home, speed):
    messages = [Message(0, topic, payload.encode()) for topic, payload in IDLE_PAYLOADS.items()]
    now = 0
    for scenario in SCENARIOS:
        for step in scenario.steps:
            now += step.delay_seconds
            messages.append(Message(now / speed, step.topic, step.payload.encode()))
        now += SETTLE_SECONDS + GAP_SECONDS
    published = replay(home, messages, until=now / speed)
    # Only each incident's first alert, as the engine's minimum time step is not scaled.
    posteriors = {}
    for alert in (entry.payload for entry in published if "/alerts/" in entry.topic):
        posteriors.setdefault(alert["incident"], alert["posterior"])
    return list(posteriors.values())


def test_time_scaling_changes_no_probability():
    unscaled = replay_alert_posteriors(load_home(files("edged.demo") / "home.yaml"), 1)
    assert len(unscaled) == 3
    assert replay_alert_posteriors(
        parse_home(build_time_scaled_home()), SPEED_FACTOR
    ) == pytest.approx(unscaled)
