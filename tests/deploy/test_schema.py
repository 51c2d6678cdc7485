"""`edged schema`, against real homes and alerts."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from edged.cli.main import main
from edged.config.load import load_home
from edged.engine.engine import Engine
from edged.engine.events import AdvisoryRaised, AlertRaised, ProtectionChanged

ROOT = Path(__file__).parents[2]
HOMES = [*sorted(ROOT.glob("config/*.yaml")), *sorted(ROOT.glob("tests/cases/homes/*.yaml"))]


def build_validator(capsys, *arguments):
    assert main(["schema", *arguments]) == 0
    schema = json.loads(capsys.readouterr().out)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_example_home_is_valid(capsys):
    schema = build_validator(capsys)
    assert len(HOMES) > 5
    for path in HOMES:
        schema.validate(YAML(typ="safe", pure=True).load(path))


@pytest.mark.parametrize(
    "invalid_home",
    [
        {"sensor": {}},
        {"sensors": {"hall": {"topic": "a", "feild": "smoke"}}},
        {"sensors": {"hall": {"topic": "a", "kind": "smok"}}},
        {"causes": {"fire": {"every": 300}}},
        {"alerts": {"fire": {"severity": "critical"}}},
    ],
)
def test_an_invalid_home_fails_validation(capsys, invalid_home):
    assert not build_validator(capsys, "home").is_valid(invalid_home)


def test_alerts_are_valid_and_have_every_key(capsys):
    schema = build_validator(capsys, "alert")
    engine = Engine(load_home(ROOT / "tests/cases/homes/maple.yaml"), 0)
    publications = engine.receive("zigbee2mqtt/Hall smoke", b'{"smoke": true}', 1)
    publications += engine.receive("zigbee2mqtt/Kitchen climate", b'{"temperature": 70}', 2)
    publications += engine.execute_command({"action": "drill", "alert": "intruder"}, 3)[1]
    alerts = [message.payload for message in publications if isinstance(message, AlertRaised)]
    assert [alert["reason"] for alert in alerts] == ["threshold", "drill"]
    for alert in alerts:
        schema.validate(json.loads(json.dumps(alert)))
        assert set(alert) == set(schema.schema["properties"])


@pytest.mark.parametrize(
    ("name", "event_class"), [("advisory", AdvisoryRaised), ("protection", ProtectionChanged)]
)
def test_supervision_messages_are_valid(capsys, name, event_class):
    schema = build_validator(capsys, name)
    engine = Engine(load_home(ROOT / "tests/cases/homes/maple.yaml"), 0)
    publications = engine.execute_command({"action": "bypass", "sensor": "sink", "for": "1h"}, 1)[1]
    publications += engine.advance(2)
    payload = next(message.payload for message in publications if isinstance(message, event_class))
    schema.validate(payload)
    assert set(payload) == set(schema.schema["properties"])
