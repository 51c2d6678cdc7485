import copy
import json

import pytest

from edged.cli.main import main
from edged.config.load import home_from_data, load_home, parse_home
from edged.config.preset.expansion import expand_preset
from edged.errors import InputError
from tests.support.scenarios import SUITE, build_home_data

FAMILY = build_home_data(SUITE["houses"]["pets"]["devices"], pets=True)


def create_home(sensor, **keys):
    return home_from_data(
        {"preset": "residential", "sensors": {"s": {"topic": "s"} | sensor}} | keys
    )


def test_expand_prints_an_ordinary_home_that_equals_the_preset_home(tmp_path, capsys):
    (path := tmp_path / "maple.yaml").write_text(json.dumps(FAMILY))
    assert main(["expand", str(path)]) == 0
    expanded = parse_home(capsys.readouterr().out)
    assert expanded.preset is None
    excluded = {"preset", "pets"}
    assert dict(expanded).keys() > excluded
    assert all(
        getattr(expanded, key) == value for key, value in load_home(path) if key not in excluded
    )


def test_expansion_does_not_change_its_input():
    data = copy.deepcopy(FAMILY)
    expand_preset(data)
    assert data == FAMILY


def test_a_key_that_the_owner_writes_wins():
    home = create_home(
        {"kind": "smoke", "detects": {"cooking": 0.1, "incense": 0.3}, "hold": "1min"},
        causes={"fire": {"prior": 0.001}, "incense": {"every": "1w"}},
        alerts={"fire": {"backstop": "30s"}},
    )
    assert home.sensors["s"].detects == {
        "fire": 0.9,
        "cooking": 0.1,
        "detector_test": 0.9,
        "incense": 0.3,
    }
    assert (home.causes["fire"].prior, home.causes["fire"].every) == (0.001, None)
    assert (home.alerts["fire"].backstop, home.alerts["fire"].threshold) == (30, 0.05)


def test_a_sensor_may_have_the_name_of_one_of_the_presets_causes():
    home = home_from_data(
        {"preset": "residential", "sensors": {"leak": {"kind": "water", "topic": "a"}}}
    )
    assert home.get_event_terms("leak") == (("leak_cause", None),)


@pytest.mark.parametrize(
    ("name", "placement"),
    [
        ("Kitchen door", "door"),
        ("French doors", "door"),
        ("0x00158d0001", "door"),
        ("Bedroom balcony door", "door"),
        ("Bedroom contact", "door"),
        ("Master bedroom door", "interior"),
        ("Bathroom door", "interior"),
        ("Fridge", "interior"),
        ("Bathroom window", "window"),
        ("Schlafzimmer Fenster", "bedroom_window"),
        ("Back door cat flap", "pet_flap"),
        ("Garden gate", "outdoors"),
    ],
)
def test_a_contact_is_on_the_perimeter_unless_known_not_to_be(name, placement):
    assert create_home({"kind": "contact", "name": name}).sensors["s"].placement == placement


def test_a_zigbee_contact_is_open_when_false():
    sensor = create_home({"kind": "contact", "topic": "zigbee2mqtt/Door"}).sensors["s"]
    assert (sensor.field, sensor.alarm_when) == ("contact", ("false",))


@pytest.mark.parametrize(
    ("sensor", "keys", "message"),
    [
        ({"kind": "smok"}, {}, "did you mean 'smoke'"),
        ({}, {}, "needs `kind`"),
        ({"kind": "smoke"}, {"preset": "residental"}, "did you mean 'residential'"),
        ({"kind": "smoke", "detects": 3}, {}, "detects"),
        ({"kind": ["smoke"]}, {}, "kind"),
        ({"kind": "smoke", "tamper": {"feild": "a"}}, {}, "did you mean 'field'"),
        ({"kind": "contact"}, {"alerts": {"intruder": {"confirm": "soon"}}}, "not a duration"),
        ({"kind": "contact"}, {"causes": []}, "causes"),
        ({"kind": "contact"}, {"alerts": {"intruder": 5}}, "alerts.intruder"),
        ({"kind": "smoke"}, {"alerts": {"fire": {"backstop_rules": [{"sensors": "x"}]}}}, "'x'"),
        (
            {"kind": "motion"},
            {"causes": {"a": {"prior": 0, "when": [{"if": {"panel": "pending"}, "prior": 1}]}}},
            "not a panel mode",
        ),
    ],
)
def test_a_mistake_in_a_preset_home_is_named(sensor, keys, message):
    with pytest.raises(InputError, match=message):
        create_home(sensor, **keys)
