"""The work that the engine skips or shares changes none of its results."""

import random

import pytest

from edged.analysis.history import read_history
from edged.analysis.replay import replay, replay_events
from edged.config.load import home_from_data, load_home
from edged.engine.component import ComponentState
from edged.engine.events import AdvisoryRaised, AlertRaised
from edged.model.attribution import attribute_evidence, compute_conditional_log_probabilities
from edged.model.component import build_home_model
from edged.model.evidence import Evidence, Observation
from edged.model.posteriors import compute_posteriors
from tests.pinned.record import COMMANDS, DIRECTORY
from tests.support.household.house import generate_house
from tests.support.household.simulation import simulate_household
from tests.support.scenarios import build_home_data


def list_notifications(home, messages, publishes_drift):
    return [
        (round(time, 6), event.topic, event.payload["id"], event.payload["message"])
        for time, event in replay_events(home, messages, publishes_drift=publishes_drift)
        if isinstance(event, AlertRaised | AdvisoryRaised)
    ]


@pytest.mark.parametrize("command", [line for line in COMMANDS if line.startswith("replay")])
def test_drift_does_not_affect_the_alerts_of_a_pinned_history(command):
    home_path, history_path = (DIRECTORY / name for name in command.split()[1:3])
    home, messages = load_home(home_path), list(read_history(history_path))
    assert list_notifications(home, messages, False) == list_notifications(home, messages, True)


@pytest.mark.parametrize("seed", range(2))
def test_drift_does_not_affect_the_alerts_of_a_household(seed):
    house = generate_house(rng := random.Random(seed))
    home = home_from_data(build_home_data(house.devices, house.has_pets))
    messages = simulate_household(house, rng, 5, 10.0, emergency_days=range(1, 5)).messages
    expected = list_notifications(home, messages, True)
    assert any("/alerts/" in topic for _, topic, *_ in expected)
    assert list_notifications(home, messages, False) == expected


@pytest.mark.parametrize("seed", range(3))
def test_evaluating_a_dormant_component_changes_no_publication(seed, monkeypatch):
    house = generate_house(rng := random.Random(seed))
    home = home_from_data(build_home_data(house.devices, house.has_pets))
    messages = simulate_household(house, rng, 5, 10.0, emergency_days=range(1, 5)).messages
    actual = list(replay(home, messages))
    monkeypatch.setattr(ComponentState, "_are_alerts_disabled", lambda self: False)
    assert actual == list(replay(home, messages))


def build_component(cause_count):
    """Return two groups of three equal sensors."""
    causes = {f"c{index}": {"prior": 0.01 * (index + 1)} for index in range(cause_count)}
    causes["c0"]["when"] = [{"if": {"mode": "away"}, "prior": 0.2}]
    sensors = {
        f"s{index}": {
            "topic": f"s{index}",
            "detects": dict.fromkeys(causes, 0.6 if index < 3 else 0.3),
            "false_alarm": {"prior": 0.01} | ({"lasts": "20s"} if index < 3 else {}),
        }
        for index in range(6)
    }
    data = {"causes": causes, "sensors": sensors, "alerts": {"c0": {"threshold": 0.5}}}
    home = home_from_data(data | {"context": {"mode": {"topic": "mode"}}})
    return build_home_model(home).components[0]


@pytest.mark.parametrize("cause_count", [2, 6])
def test_grouped_and_cached_queries_equal_those_of_single_sensors_on_a_new_model(cause_count):
    rng, model = random.Random(0), build_component(cause_count)
    names = list(model.sensors)
    for _ in range(150):
        observations = {
            name: Observation(1, rng.choice([0, 0, 0, 10]), rng.choice([5, 200]))
            for name in rng.sample(names, rng.choice([1, 1, 2, 5]))
        }
        unknown = frozenset(rng.sample(names, rng.choice([0, 0, 1])))
        evidence = Evidence(observations, unknown, {"c0": rng.randrange(2)})
        items, uncached = rng.sample(names, 2), build_component(cause_count)
        expected = attribute_evidence(uncached, evidence, model.alerts["c0"], list(observations))
        posteriors, _, summary = compute_posteriors(model, evidence)
        assert posteriors["c0"].probability == pytest.approx(expected.posterior, rel=1e-9)
        alert = model.alerts["c0"]
        assert attribute_evidence(model, evidence, alert, list(observations), summary) == expected
        conditionals = compute_conditional_log_probabilities(uncached, evidence, items)
        assert compute_conditional_log_probabilities(model, evidence, items) == conditionals
