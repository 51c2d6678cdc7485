"""The engine beside a naive restatement of the model, on seeded random homes and timelines."""

import json
import random

import pytest

from tests.support.engine_harness import EngineHarness
from tests.support.reference_engine import SAFETY, ReferenceEngine

LENGTH = 500
MODES = ["home", "away", "night"]


def generate_random_home(rng):
    def sample_optional_duration(probability, key, *durations):
        return {key: f"{rng.choice(durations)}s"} if rng.random() < probability else {}

    def sample_when():
        names = rng.sample(["mode", "other"], rng.randint(1, 2))
        test = {name: rng.sample(MODES, rng.randint(1, 2)) for name in names}
        return {"if": test, "prior": 10 ** rng.uniform(-3.5, -0.2)}

    causes = {
        f"c{index}": {"prior": 10 ** rng.uniform(-3.5, -0.5)}
        | (
            {"when": [sample_when() for _ in range(rng.randint(1, 2))]}
            if rng.random() < 0.6
            else {}
        )
        | sample_optional_duration(0.5 if index else 0, "lasts", 30, 90)
        | sample_optional_duration(0.25 if index else 0, "memory", 100, 600)
        for index in range(rng.randint(1, 3))
    }
    sensors = {}
    for name in ("s0", "s1", "s2", "s3")[: rng.randint(1, 4)]:
        kind = rng.choice(["smoke", "water", "motion", "contact"])
        detected = rng.sample(list(causes), rng.randint(1, len(causes)))
        detected += ["c0"] * (kind in SAFETY or name == "s0")
        sensors[name] = (
            {"kind": kind, "topic": name, "availability": f"{name}/online"}
            | {"detects": {cause: rng.uniform(0.05, 0.95) for cause in detected}}
            | {
                "false_alarm": {"prior": 10 ** rng.uniform(-4, -1)}
                | sample_optional_duration(0.5, "lasts", 40)
            }
            | sample_optional_duration(0.5, "hold", 17, 45, 200)
            | sample_optional_duration(0.5, "responds_within", 0, 25)
            | sample_optional_duration(0.2, "clears_after", 13, 70)
            | sample_optional_duration(0.2, "stale_after", 83)
        )
    first = {"event": ["c0"]}
    if any(sensor["kind"] in SAFETY for sensor in sensors.values()):
        first |= sample_optional_duration(1, "backstop", 0, 20, 60)
    alerts = {"first": first, "second": {"event": rng.sample(list(causes), min(2, len(causes)))}}
    for rule in alerts.values():
        rule["threshold"] = 10 ** rng.uniform(-2, -0.05)
        rule |= sample_optional_duration(0.4, "confirm", 5, 30) | sample_optional_duration(
            0.7, "repeat", 60, 100
        )
    return {
        "window": f"{rng.choice([40, 100])}s",
        "grace": f"{rng.choice([0, 15, 60])}s",
        "context": {"mode": {"topic": "mode"}, "other": {"topic": "other"}},
        "causes": causes,
        "sensors": sensors,
        "alerts": alerts,
    }


def generate_random_input(rng, home):
    sensor, draw = rng.choice(list(home["sensors"])), rng.random()
    if draw < 0.6:
        return sensor, rng.choice(["on", "off"] * 6 + ["unavailable"]), rng.random() < 0.1
    if draw < 0.66:
        return f"{sensor}/online", rng.choice(["online", "offline"]), False
    if draw < 0.86:
        return rng.choice(list(home["context"])), rng.choice(MODES), False
    return "command", rng.choice(["ack", "silence", "resolve"]), rng.choice(list(home["alerts"]))


def compare_with_reference(seed):
    rng = random.Random(seed)
    home = generate_random_home(rng)
    mode = rng.choice(MODES)
    # Asking for a posterior makes an engine evaluate, so a second one is left to its own timers.
    queried, unqueried = (
        EngineHarness(json.dumps(home)).at(0, True, mode=mode).at(0) for _ in range(2)
    )
    reference, input_log = ReferenceEngine(home), [home, mode]
    reference.receive("mode", mode, retained=True)
    for now in range(1, LENGTH):
        reference.tick()
        if rng.random() < 0.08:
            topic, payload, extra = generate_random_input(rng, home)
            input_log.append((now, topic, payload, extra))
            if topic == "command":
                reference.command(payload, extra, 50)
                keys = {"for": 50} if payload == "silence" else {}
                for timeline in (queried, unqueried):
                    timeline.send_command(now, payload, alert=extra, **keys)
            else:
                reference.receive(topic, payload, extra)
                for timeline in (queried, unqueried):
                    timeline.send(now, topic, payload, extra)
        queried.at(now)
        alert_log = [
            (round(time), *details) for time, *details in unqueried.at(now + 0.1).alert_log
        ]
        assert alert_log == reference.alerts, input_log
        for name, posterior in reference.posteriors.items():
            assert queried.compute_posterior(name) == pytest.approx(posterior, rel=1e-9), input_log
            assert unqueried.get_state(name)["active"] == reference.incidents[name].open, input_log


@pytest.mark.parametrize("seed", range(30))
def test_the_engine_does_what_the_rules_say_every_second(seed):
    compare_with_reference(seed)
