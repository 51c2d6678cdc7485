"""`edged init --add-to`: the existing text is preserved, and the new devices raise alerts."""

from pathlib import Path

import pytest

from edged.analysis.explain import what_if
from edged.config.load import parse_home
from edged.interop.generator.device_overrides import apply_options
from edged.interop.generator.home import generate_home
from tests.support.zigbee_fixtures import ZigbeeScenario, build_inventory, generate_device_names

ROOT = Path(__file__).parents[2]
NAMES = generate_device_names(4)
HOMES = {
    path.stem: path.read_text()
    for path in [*(ROOT / "config").glob("*.yaml"), ROOT / "tests/cases/homes/maple.yaml"]
}
HOMES |= {
    f"0.1.0 {name}": (ROOT / f"tests/cases/legacy_homes/{name}.yaml").read_text()
    for name in ("cottage", "flat", "no_panel")
}
HOMES |= {
    "generated": generate_home(build_inventory(NAMES[:7])).to_yaml(),
    "generated with no panel": generate_home(build_inventory(NAMES[:7], panel=False)).to_yaml(),
    "from Windows": HOMES["house"].replace("\n", "\r\n"),
    "flow style": "causes: {leak: {every: 9y}}\nsensors: {}\nalerts: {leak: {threshold: 20%}}",
    "empty sections": "---\ncauses:\nsensors:\n\n# later\nalerts:\n",
}


def add_devices(text, names=NAMES):
    return generate_home(build_inventory(names), existing=parse_home(text)).insert_into_yaml(text)


@pytest.mark.parametrize("name", HOMES)
def test_the_edit_only_inserts_and_the_new_devices_alert(name):
    text = add_devices(HOMES[name])
    remaining = iter(text)
    assert all(char in remaining for char in HOMES[name])
    home = parse_home(text)
    assert (
        min(
            ZigbeeScenario(home, NAMES)
            .send_alarm(0, "Lounge smoke")
            .run_and_get_alert_times(60)
            .values()
        )
        <= 60
    )
    assert (
        "leak" in ZigbeeScenario(home, NAMES).send_alarm(0, "Lounge leak").run_and_get_alert_times()
    )
    assert ZigbeeScenario(home, NAMES).send_alarm(0, "Meter gas").run_and_get_alert_times(1) == {
        "gas_leak": 0
    }
    intrusion = ZigbeeScenario(home, NAMES, panel="armed_away").send_alarm(0, "Front door")
    assert "intruder" in intrusion.send_alarm(5, "Kitchen motion").send_alarm(
        9, "Landing motion"
    ).run_and_get_alert_times(120)
    assert not generate_home(build_inventory(NAMES), existing=home).sensors


def test_a_device_with_a_custom_field_is_not_added_twice():
    sensor = "{topic: zigbee2mqtt/+, field: 'not_null(water_leak, wet)', detects: {leak: 0.9}}"
    home = parse_home(f"causes: {{leak: {{every: 9y}}}}\nsensors: {{any: {sensor}}}")
    assert not generate_home(build_inventory(["Sink leak"]), existing=home).sensors


@pytest.mark.parametrize("name", HOMES)
def test_residents_raise_no_alert_with_the_new_devices(name):
    scenario = ZigbeeScenario(parse_home(add_devices(HOMES[name])), NAMES)
    for second, device in enumerate(NAMES):
        if device.endswith(("motion", "door", "window")):
            scenario.send_alarm(second, device)
    assert scenario.run_and_get_alert_times() == {}


@pytest.mark.parametrize("name", ["minimal", "smoke", "maple", "0.1.0 cottage"])
def test_a_home_without_a_preset_keeps_its_posteriors(name):
    old, new = parse_home(HOMES[name]), parse_home(add_devices(HOMES[name]))
    assert new.preset is None
    quiet = dict.fromkeys(new.sensors.keys() - old.sensors.keys(), "clear")
    for sensor in (name for name, sensor in old.sensors.items() if not sensor.states):
        expected = what_if(old, {sensor: "alarm"}, after=30).causes
        for readings, causes in (({}, old.causes), (quiet, old.sensors[sensor].detects)):
            actual = what_if(new, {sensor: "alarm", **readings}, after=30).causes
            for cause in causes:
                assert actual[cause] == pytest.approx(expected[cause], rel=1e-3)


def test_a_renamed_zigbee_device_is_not_added_twice():
    home = parse_home(HOMES["generated"].replace("mqtt/Kitchen smoke", "mqtt/Old name"))
    assert generate_home(build_inventory(NAMES[:7]), existing=home).is_empty


def test_a_panel_and_pets_can_be_added_without_a_sensor():
    text = HOMES["generated with no panel"]
    assert parse_home(text).context["panel"].topic == ()
    additions = generate_home(build_inventory(NAMES[:7]), pets=True, existing=parse_home(text))
    home = parse_home(additions.insert_into_yaml(text))
    assert (home.pets, home.context["panel"].topic) == (True, ("alarmo/state",))


def test_a_skipped_zigbee_detector_is_ignored_from_then_on():
    text = HOMES["generated"]
    for name in ("Pot leak", "Shed smoke"):
        inventory = build_inventory([name, "Shed door"])
        excluded = apply_options(inventory, (), (), (), [name, "Shed door"], None)
        additions = generate_home(inventory, existing=parse_home(text), excluded=excluded)
        text = additions.insert_into_yaml(text)
    home = parse_home(text)
    assert home.ignored_devices == ("Pot leak", "Shed smoke")
    assert generate_home(build_inventory(["Pot leak"]), existing=home).is_empty
