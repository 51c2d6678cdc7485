"""Imported Bayesian sensors, compared with the results of Home Assistant's own entity."""

import json
import random
from pathlib import Path

import pytest
import yaml

from edged.analysis.replay_driver import ReplayDriver
from edged.cli.main import main
from edged.config.load import parse_home
from edged.engine.engine import Engine
from edged.engine.messages import Message
from edged.errors import InputError
from edged.interop.importing import import_file

CASES = Path(__file__).parents[1] / "cases" / "home_assistant.json"
CASES = {case["name"]: case for case in json.loads(CASES.read_text())["cases"]}
DEFECTIVE = {"edge_out_of_range", "edge_contradiction"}
VALID_RESULTS = [
    pytest.param(case, result, id=f"{name}-{result['states']}")
    for name, case in CASES.items()
    for result in case["results"]
    if name not in DEFECTIVE and "nan" not in result["states"].values()
]


class ImportedSensor:
    """One Bayesian sensor, imported and running."""

    def __init__(self, directory, observations, prior=0.2, threshold=0.5, **_):
        sensor = {"platform": "bayesian", "name": "Event", "observations": observations}
        sensor |= {"prior": prior, "probability_threshold": threshold}
        (path := directory / "bayesian.yaml").write_text(
            yaml.safe_dump({"binary_sensor": [sensor]})
        )
        self.generated_home = import_file(path, "ha")
        self.driver = ReplayDriver(Engine(parse_home(self.generated_home.to_yaml()), 0.0), 0.0)

    def send(self, topic, text, delay=1):
        self.driver.feed(Message(self.driver.now + delay, topic, text.encode(), False))
        return self

    def set_states(self, delay=1, **states):
        for name, state in states.items():
            if state is not None:
                self.send(f"ha/sensor/{name}/state", str(state), delay)
        return self

    @property
    def state(self):
        self.driver.advance_to(self.driver.now + 1)
        return self.driver.engine.get_retained(self.driver.now)[0].payload

    @property
    def posterior(self):
        return self.state["posterior"]


def build_observation(platform, true=0.8, false=0.4, **keys):
    return {"platform": platform, "prob_given_true": true, "prob_given_false": false, **keys}


@pytest.mark.parametrize(("case", "result"), VALID_RESULTS)
def test_gives_home_assistants_probability_and_state(tmp_path, case, result):
    state = ImportedSensor(tmp_path, **case).set_states(**result["states"]).state
    assert state["posterior"] == pytest.approx(result["probability"], rel=1e-9)
    assert state["active"] == (result["state"] == "on")


@pytest.mark.parametrize("name", ["template", "multi_state", "multi_range", "doc_heat"])
def test_follows_an_entity_from_state_to_state(tmp_path, name):
    sensor = ImportedSensor(tmp_path, **CASES[name])
    for result in CASES[name]["results"] * 2:
        state = sensor.set_states(**result["states"]).state
        assert state["posterior"] == pytest.approx(result["probability"], rel=1e-9)
        assert state["active"] == (result["state"] == "on")


def test_the_posterior_does_not_drift_over_a_week(tmp_path):
    rows = {"tv": (0.1, 0.05), "radio": (0.05, 0.1), "game": (0.9, 0.95)}
    observations = [
        build_observation("state", *rows[s], entity_id="sensor.a", to_state=s) for s in rows
    ]
    sensor, rng = ImportedSensor(tmp_path, observations), random.Random(1)
    for _ in range(7 * 24):
        true, false = rows.get(state := rng.choice(["tv", "radio", "idle"]), (1, 1))
        expected = 0.2 * true / (0.2 * true + 0.8 * false)
        assert sensor.set_states(3600, a=state).posterior == pytest.approx(expected, rel=1e-9)
        assert sensor.driver.engine.get_retained(sensor.driver.now)[1].payload["status"] == "ok"


def test_an_entity_with_many_more_states(tmp_path):
    observations = [
        build_observation("state", n / 40, 0.3, entity_id="sensor.a", to_state=f"Room {n}")
        for n in range(1, 26)
    ]
    sensor = ImportedSensor(tmp_path, observations, prior=0.5)
    for n in (3, 25, 12):
        assert sensor.set_states(a=f"Room {n}").posterior == pytest.approx(n / (n + 12), rel=1e-9)


def test_nan_is_not_inside_a_range(tmp_path):
    assert ImportedSensor(tmp_path, **CASES["edge_bounds"]).set_states(
        a="nan"
    ).posterior == pytest.approx(0.2)


def test_a_probability_above_one_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"yaml:\d+: prob_given_true: 1.5 is not a probability"):
        ImportedSensor(tmp_path, **CASES["edge_out_of_range"])


def test_a_contradiction_is_reported_and_closes_nothing(tmp_path):
    sensor = ImportedSensor(tmp_path, **CASES["edge_contradiction"]).set_states(a="on", b="off")
    assert (sensor.posterior, sensor.state["active"]) == (1, True)
    assert "impossible" in str(sensor.driver.engine.take_events())


def test_a_match_stays_evidence_when_its_entity_goes_unavailable(tmp_path):
    sensor = ImportedSensor(tmp_path, **CASES["goes_away"]).set_states(a="on")
    assert sensor.set_states(a="unavailable").posterior == pytest.approx(0.36)
    assert sensor.set_states(a="off").set_states(a="unavailable").posterior == pytest.approx(0.2)


TRUE, FALSE, IGNORED = 1 / 3, 1 / 13, 0.2
TEMPLATES = [
    ("{{ is_state('sensor.a', 'on') }}", {"on": TRUE, "On": FALSE, "unavailable": FALSE}),
    ("{{ not is_state('sensor.a', ['x', 'y z']) }}", {"y z": FALSE, "y": TRUE}),
    ('{{ states.sensor.a.state in ["it\'s", "1"] }}', {"it's": TRUE, "1": TRUE, "1.0": FALSE}),
    ("{{ states('sensor.a') | float > 20 }}", {"20.5": TRUE, "20": FALSE, "unknown": IGNORED}),
    ("{{ states('sensor.a') | float(0) < 5 }}", {"7": FALSE, "0": TRUE, "unavailable": TRUE}),
    ("{{ states('sensor.a') | int == 0 }}", {"0.9": TRUE, "-0.9": TRUE, "1": FALSE, "x": IGNORED}),
    ("{{ -1 < float(states('sensor.a'), 9) <= 3 }}", {"3": TRUE, "-1": FALSE, "x": FALSE}),
    ("{{ has_value('sensor.a') and states('sensor.a')|float > 1 }}", {"2": TRUE, "unknown": FALSE}),
    ("{% if is_state('sensor.a', 'x') %}\n false\n{% else %} true {% endif %}", {"x": FALSE}),
]


@pytest.mark.parametrize(("template", "expected_posteriors"), TEMPLATES)
def test_simple_templates_are_translated(tmp_path, template, expected_posteriors):
    for state, expected in expected_posteriors.items():
        sensor = ImportedSensor(tmp_path, [build_observation("template", value_template=template)])
        assert sensor.set_states(a=state).posterior == pytest.approx(expected, rel=1e-9), state


def test_an_attribute_is_read_from_its_own_topic(tmp_path):
    template = "{{ is_state_attr('climate.hall', 'hvac_action', 'heating') }}"
    sensor = ImportedSensor(tmp_path, [build_observation("template", value_template=template)])
    assert sensor.send("ha/climate/hall/hvac_action", '"heating"').posterior == pytest.approx(TRUE)
    assert sensor.send("ha/climate/hall/hvac_action", '"idle"').posterior == pytest.approx(FALSE)
    assert "publish_attributes" in sensor.generated_home.notes[0]


@pytest.mark.parametrize(
    "template",
    [
        "{{ now().hour > 22 }}",
        "{{ is_state('sensor.a', 'on') and is_state('sensor.b', 'on') }}",
        "{% set x = states('sensor.a') %}{{ x == 'on' }}",
        "{{ states('sensor.a') > 5 }}",
        "{{ states('sensor.a') | lower == 'on' }}",
    ],
)
def test_an_unsupported_template_is_reported(tmp_path, template):
    generated_home = ImportedSensor(
        tmp_path, [build_observation("template", value_template=template)]
    ).generated_home
    assert not generated_home.sensors
    assert template in generated_home.notes[0]
    assert "# NOT IMPORTED" in generated_home.to_yaml()


@pytest.mark.parametrize(
    ("true", "false", "expected_factor", "expected_text"),
    [(0.9, 0, None, " infinite "), (0, 0.4, 0, " 0 ")],
)
def test_a_probability_of_zero_gives_a_warning_and_an_exact_bayes_factor(
    tmp_path, capsys, true, false, expected_factor, expected_text
):
    observation = build_observation("state", true, false, entity_id="sensor.a", to_state="x")
    generated_home = ImportedSensor(tmp_path, [observation]).generated_home
    assert ["is 0, so the Bayes factor" in note for note in generated_home.notes] == [True]
    (path := tmp_path / "home.yaml").write_text(generated_home.to_yaml())
    main(["explain", str(path), "a=alarm"])
    assert expected_text in capsys.readouterr().out
    main(["explain", str(path), "a=alarm", "--json"])
    [evidence] = json.loads(capsys.readouterr().out)["alerts"]["event"]["evidence"]
    assert evidence["bayes_factor"] == expected_factor
