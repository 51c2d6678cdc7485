"""The discovery message. tests/deploy/home_assistant tests it against the real Home Assistant."""

import json
import re
from pathlib import Path

import pytest
from jinja2 import Environment

from edged.config.load import load_home
from edged.engine.engine import Engine
from edged.engine.events import CommandReplied, LabelAdded
from edged.engine.topics import matches_filter
from edged.interop.ha_discovery import build_discovery_messages, build_removal_messages

MAPLE = load_home(Path(__file__).parents[1] / "cases" / "homes" / "maple.yaml")
TOPIC = "homeassistant/device/edged_maple/config"


def build_messages(home=MAPLE, prefix="edged"):
    return dict(build_discovery_messages(home, prefix, "homeassistant"))


@pytest.fixture
def components():
    return build_messages()[TOPIC]["components"]


def render_value(component, **payload):
    environment = Environment()
    environment.filters["to_json"] = json.dumps
    return environment.from_string(component["value_template"]).render(value_json=payload)


def test_each_entity_has_a_state_as_soon_as_it_appears(components):
    engine = Engine(MAPLE, 0)
    engine.advance(0)
    retained = {message.topic: message.payload for message in engine.get_retained(0)}
    rendered = {
        key: render_value(component, **retained[component["state_topic"]])
        for key, component in components.items()
        if component["platform"] in ("sensor", "binary_sensor") and not key.startswith("latest")
    }
    assert len(rendered) == 2 + 3 * len(MAPLE.alerts) + len(MAPLE.sensors)
    assert rendered["active-fire"] == "OFF"
    assert (rendered["protection"], rendered["trouble"]) == ("degraded", "No trouble")
    assert rendered["probability-fire"] == "0.00000317"
    assert rendered["health-sink"] == "unknown"


@pytest.mark.parametrize(
    ("posterior", "rendered"),
    [(1e-5, "0.00100"), (0.0197676, "1.98"), (0.99999, "99.9"), (1, "100"), (0, "0.00")],
)
def test_a_probability_keeps_three_digits(components, posterior, rendered):
    assert render_value(components["probability-fire"], posterior=posterior) == rendered


def test_the_engine_executes_every_button_command(components):
    engine = Engine(MAPLE, 0)
    engine.receive("zigbee2mqtt/Hall smoke", b'{"smoke": true}', 1)
    engine.advance(100)
    for key in ("acknowledge", "drill", "real", "false"):
        button = components[f"{key}-fire"]
        publications = engine.receive(
            button["command_topic"], button["payload_press"].encode(), 100
        )
        [reply] = [
            message.payload for message in publications if isinstance(message, CommandReplied)
        ]
        assert reply["ok"], reply
    labels = [event.label for event in engine.take_events() if isinstance(event, LabelAdded)]
    assert [label.cause for label in labels] == ["fire", "not fire"]
    assert engine.get_status(100)["alerts"]["fire"]["acknowledged"]


def test_entities_show_a_bypass_its_advisory_and_an_alert_title(components):
    engine = Engine(MAPLE, 0)
    publications = engine.receive("zigbee2mqtt/Hall smoke", b'{"smoke": true}', 1)
    publications += engine.advance(100)
    publications += engine.execute_command({"action": "bypass", "sensor": "sink", "for": 60}, 100)[
        1
    ]
    publications += engine.advance(101)

    def render_latest(key):
        component = components[key]
        matching = (
            m for m in publications[::-1] if matches_filter(component["state_topic"], m.topic)
        )
        return render_value(component, **next(matching).payload)

    assert render_latest("protection-burst_pipe") == "unprotected"
    assert render_latest("protection-fire") == "ok"
    assert render_latest("trouble") == render_latest("latest_advisory") == "Sink: bypassed"
    assert json.loads(render_latest("advisory"))["event_type"] == "trouble"
    assert render_latest("latest-fire") == json.loads(render_latest("event-fire"))["title"] != ""


def test_alerts_take_their_device_class_from_their_sensors(components):
    classes = [components[f"active-{alert}"]["device_class"] for alert in MAPLE.alerts]
    assert classes == ["smoke", "moisture", "safety"]


def test_homes_never_share_a_topic_or_an_id():
    topics, ids = [], []
    for prefix, name in [("edged", "é"), ("edged", "è"), ("a/b", "c"), ("a", "b_c"), ("a.b", "c")]:
        [(topic, config)] = build_messages(MAPLE.model_copy(update={"name": name}), prefix).items()
        assert re.fullmatch(r"homeassistant/device/[\w-]+/config", topic, re.ASCII)
        topics.append(topic)
        ids += [component["unique_id"] for component in config["components"].values()]
    assert len(set(topics)) == len(topics)
    assert len(set(ids)) == len(ids)


def test_a_removed_alert_is_published_once_with_only_its_platform():
    smaller = MAPLE.model_copy(update={"alerts": {"fire": MAPLE.alerts["fire"]}})
    [(topic, config)] = build_removal_messages(
        json.loads(json.dumps(build_messages())), build_messages(smaller)
    )
    assert topic == TOPIC
    assert config["components"]["active-intruder"] == {"platform": "binary_sensor"}
    assert config["components"]["active-fire"]["state_topic"] == "edged/maple/state/fire"


def test_a_removed_home_gets_an_empty_payload_and_an_unchanged_home_none():
    assert build_removal_messages(build_messages(), {}) == [(TOPIC, None)]
    assert build_removal_messages(build_messages(), build_messages()) == []
