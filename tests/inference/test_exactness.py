import itertools
import math
from random import Random

import pytest

from edged.analysis.explain import believed_at, what_if
from edged.analysis.replay import replay
from edged.config.load import home_from_data
from edged.engine.messages import Message
from tests.support.random_homes import (
    compute_brute_force,
    compute_likelihood,
    generate_random_home,
    generate_random_readings,
    generate_random_table,
    get_probability,
    get_states,
    group_by_state,
)


def approx_relative(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(120))
def test_random_homes_agree_with_brute_force(seed):
    rng = Random(seed)
    data = generate_random_home(rng, tables=seed % 2)
    readings, after = generate_random_readings(rng, data), rng.choice([None, 0, 7.5, 100])
    total, posteriors, event = compute_brute_force(data, readings, after)
    explanation = what_if(home_from_data(data), readings, after)
    actual = group_by_state(explanation.causes)
    assert len(explanation.causes) == len(data["causes"])
    assert actual == approx_relative({pair: posteriors[pair] for pair in actual})
    assert explanation.evidence_probability == approx_relative(total)
    assert explanation.alerts["any"]["posterior"] == approx_relative(event)


@pytest.mark.parametrize("seed", range(60))
def test_published_posteriors_agree_with_brute_force(seed):
    rng = Random(seed)
    data = generate_random_home(rng, tables=seed % 2, max_cause_count=6)
    readings = generate_random_readings(rng, data)
    messages = [Message(0, name, reading.encode()) for name, reading in readings.items()]
    messages.append(Message(40, "edged/home/command", b'{"action": "drill"}'))
    publications = replay(home_from_data(data), messages)
    [drill] = [entry for entry in publications if entry.payload.get("reason") == "drill"]
    assert drill.payload["posterior"] == approx_relative(compute_brute_force(data, readings, 40)[2])
    assert drill.payload["prior"] == approx_relative(compute_brute_force(data, {})[2])


@pytest.mark.parametrize("seed", range(30))
def test_sensor_attribution_agrees_with_brute_force(seed):
    rng = Random(seed)
    data = generate_random_home(rng, tables=seed % 2, max_cause_count=5)
    readings = generate_random_readings(rng, data)

    def compute_odds(observed):
        probability = compute_brute_force(data, observed)[2]
        return probability / (1 - probability) if probability < 1 - 1e-5 else None

    alert = what_if(home_from_data(data), readings).alerts["any"]
    assert alert["posterior"] == approx_relative(compute_brute_force(data, readings)[2])
    for entry in alert["evidence"]:
        name = entry["sensor"]
        assert entry["alone"] == approx_relative(
            compute_brute_force(data, {name: readings[name]})[2]
        )
        without = compute_odds({other: r for other, r in readings.items() if other != name})
        if without and compute_odds(readings):
            assert entry["bayes_factor"] == approx_relative(compute_odds(readings) / without)


@pytest.mark.parametrize("seed", range(30))
def test_random_homes_agree_with_pyagrum(seed):
    import pyagrum

    rng = Random(1000 + seed)
    data = generate_random_home(rng, max_cause_count=6)
    readings = generate_random_readings(rng, data)
    entries = data["causes"] | {name: data["sensors"][name] for name in readings}
    states = {name: get_states(entry) for name, entry in entries.items()}
    states |= {name: entries[name].get("states", ["clear", "alarm"]) for name in readings}
    network = pyagrum.BayesNet()
    for name in entries:
        network.add(name, len(states[name]))
    for name, entry in entries.items():
        parents = [*entry.get("given", ()), *entry.get("detects", ())]
        for parent in parents:
            network.addArc(parent, name)
        for row in itertools.product(*(range(len(states[parent])) for parent in parents)):
            assignment = {parent: states[parent][i] for parent, i in zip(parents, row, strict=True)}
            network.cpt(name)[dict(zip(parents, row, strict=True))] = [
                compute_likelihood(data, {name: state}, name, assignment)
                if name in readings
                else get_probability(entry, state, assignment)
                for state in states[name]
            ]
    inference = pyagrum.LazyPropagation(network)
    inference.setEvidence({name: states[name].index(state) for name, state in readings.items()})
    actual = group_by_state(what_if(home_from_data(data), readings).causes)
    assert actual == approx_relative(
        {(n, s): inference.posterior(n)[states[n].index(s)] for n, s in actual}
    )


def test_a_sensor_with_a_hundred_causes():
    priors = {f"c{index}": 10 ** -(2 + index / 10) for index in range(100)}
    sensor = {"topic": "s", "detects": dict.fromkeys(priors, 0.7)}
    causes = {name: {"prior": prior} for name, prior in priors.items()}
    explanation = what_if(
        home_from_data({"causes": causes, "sensors": {"s": sensor}}), {"s": "alarm"}
    )
    log_missed = sum(math.log1p(-0.7 * prior) for prior in priors.values())
    for name, prior in priors.items():
        p_alarm_given_cause = -math.expm1(log_missed - math.log1p(-0.7 * prior) + math.log(0.3))
        assert explanation.causes[name] == approx_relative(
            prior * p_alarm_given_cause / -math.expm1(log_missed)
        )


def test_hundreds_of_rare_alarms_do_not_underflow():
    sensor = {"detects": {"fire": 1e-6, "fault": 1e-6}}
    sensors = {f"s{index}": sensor | {"topic": "s"} for index in range(300)}
    causes = {"fire": {"prior": 1e-12}, "fault": {"prior": 1e-12}}
    home = home_from_data({"causes": causes, "sensors": sensors})
    assert what_if(home, dict.fromkeys(sensors, "alarm")).causes["fire"] == approx_relative(1.0)


def _generate_dynamic_home(rng):
    causes = {"a": {"prior": 0.3, "memory": "3min"}, "b": {"states": ["x", "y", "z"]}, "c": {}}
    causes["b"] |= generate_random_table(rng, causes, causes["b"], ["previous.b", "previous.a"])
    causes["b"]["initial"] = [0.2, 0.5, 0.3]
    causes["c"] = generate_random_table(
        rng, causes, {}, rng.choice([["a"], ["a", "b"], ["previous.b"]])
    )
    sensors = {
        "gauge": {"topic": "gauge", **generate_random_table(rng, causes, {}, ["b", "c"])},
        "bell": {"topic": "bell", "detects": {"a": 0.7, "c": 0.4}, "false_alarm": {"prior": 0.1}},
    }
    for sensor in sensors.values():
        sensor |= {"hold": "0s", "responds_within": "0s"}
    return {"causes": causes, "sensors": sensors}


def _unroll_network(data, steps):
    """Return the equivalent static network, with a copy of each variable per step."""
    p_unchanged = math.exp(-1 / 3)
    transition_table = [
        [True, p_unchanged + (1 - p_unchanged) * 0.3],
        [False, (1 - p_unchanged) * 0.3],
    ]
    slice_ = data["causes"] | {"a": {"given": ["previous.a"], "table": transition_table}}
    causes = {"a0": {"prior": 0.3}, "b0": {"states": ["x", "y", "z"], "prior": [0.2, 0.5, 0.3]}}
    sensors = {}
    for step in range(1, steps + 1):
        for source, target in ((slice_, causes), (data["sensors"], sensors)):
            for name, entry in source.items():
                copy = target[f"{name}{step}"] = {k: v for k, v in entry.items() if k != "initial"}
                if "given" in entry:
                    copy["given"] = [f"{g[-1]}{step - ('.' in g)}" for g in entry["given"]]
                if "detects" in entry:
                    copy["detects"] = {f"{c}{step}": d for c, d in entry["detects"].items()}
    return {"causes": causes, "sensors": sensors}


@pytest.mark.parametrize("seed", range(20))
def test_dynamic_networks_agree_with_their_unrolled_form(seed):
    rng = Random(seed)
    data, steps, ahead = _generate_dynamic_home(rng), rng.randint(1, 8), rng.randint(0, 3)
    messages, readings = [], {}
    for step in range(steps):
        for name in data["sensors"]:
            reading = readings[f"{name}{step + 1}"] = rng.choice(["alarm", "clear"])
            # The first reading is on a step boundary; a later one may revise its step.
            offset = rng.choice([0, 31]) if messages else 0
            messages.append(Message(60 * step + offset, name, reading.encode()))
    explanation = believed_at(home_from_data(data), sorted(messages), 60 * steps - 1, 60 * ahead)
    unrolled = what_if(home_from_data(_unroll_network(data, steps + ahead)), readings).causes
    expected = {name: unrolled[f"{name}{steps + ahead}"] for name in "abc"}
    assert group_by_state(explanation.causes) == approx_relative(group_by_state(expected))
