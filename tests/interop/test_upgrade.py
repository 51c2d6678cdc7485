"""`edged init --upgrade`, on homes that release 0.1.0 generated."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest

from edged.cli.main import main
from edged.config.legacy import is_legacy_generated
from edged.config.load import expand_home, home_from_data, load_home, parse_home
from edged.interop.generator.upgrade.converter import upgrade_home
from edged.interop.generator.upgrade.discovery import add_discovered_entries
from tests.support.broker import find_free_port, wait_until
from tests.support.scenarios import SUITE, build_announcements, find_failures, replay_scenario
from tests.support.zigbee_fixtures import build_house_inventory

ROOT = Path(__file__).parents[2]
LEGACY_DIRECTORY = ROOT / "tests/cases/legacy_homes"
TEXTS = {path.stem: path.read_text("utf-8") for path in sorted(LEGACY_DIRECTORY.glob("*.yaml"))}


def run_upgrade(text):
    """Return the upgraded home, and the descriptions of the edits carried and not carried."""
    upgrade = upgrade_home(text, parse_home(text, "maple"), "maple.yaml")
    return (
        parse_home(upgrade.home.to_yaml()),
        [edit.describe() for edit in upgrade.carried],
        [edit.describe() for edit in upgrade.not_carried],
    )


def edit_family_home(*replacements):
    text = TEXTS["family"]
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    return text


@cache
def upgrade_scenario_home(name):
    text = TEXTS[name] + "timezone: UTC\n"
    upgrade = upgrade_home(text, parse_home(text), name)
    add_discovered_entries(upgrade.home, build_house_inventory(SUITE["houses"][name]["devices"]))
    return parse_home(upgrade.home.to_yaml())


@pytest.mark.parametrize("scenario", SUITE["scenarios"], ids=lambda scenario: scenario["name"])
def test_an_upgraded_home_passes(scenario):
    house = scenario["house"]
    home = upgrade_scenario_home(house)
    published = replay_scenario(home, SUITE["houses"][house]["devices"], scenario)
    assert find_failures(scenario["expected"], published) == []


@pytest.mark.parametrize("name", TEXTS)
def test_an_unedited_home_keeps_its_names_and_sources_and_no_number(name):
    old, (new, carried, not_carried) = parse_home(TEXTS[name]), run_upgrade(TEXTS[name])
    assert is_legacy_generated(old) and not is_legacy_generated(new)
    assert (carried, not_carried) == ([], [])
    assert (new.name, list(new.sensors), new.grace) == ("maple", list(old.sensors), 60)
    assert new.pets == ("pet" in old.causes)
    assert new.alerts["intruder"].threshold == 0.01
    for sensor_name, sensor in old.sensors.items():
        upgraded = new.sensors[sensor_name]
        assert (upgraded.topic, upgraded.field) == (sensor.topic, sensor.field)
        assert (upgraded.kind, upgraded.above, upgraded.below) == (sensor.kind, sensor.above, None)


def test_a_home_that_was_extended_later_upgrades_to_the_same_model():
    extended, family = run_upgrade(TEXTS["extended"])[0], run_upgrade(TEXTS["family"])[0]
    assert extended.sensors == family.sensors


def test_labels_and_rooms_come_from_the_generated_comments():
    sensor = run_upgrade(TEXTS["discovery"])[0].sensors["etage_salle_d_eau_fuite"]
    assert sensor.room == "bathroom"
    assert "Étage" in sensor.name


def test_edits_are_carried_over():
    home, carried, not_carried = run_upgrade(
        edit_family_home(
            ("grace: 90s", "grace: 2min"),
            ("threshold: 20%", "threshold: 10%, repeat: 1h"),
            ("threshold: 3%, confirm: 60s", "threshold: 0.03, confirm: 30s"),
            ("cooking: 0.9}", "cooking: 0.7, shower: 0.2}\n    trusted: true"),
            (
                "causes:\n",
                "causes:\n  shower: {every: 2d, when: [{if: {panel: [armed_away, pending]}, "
                "prior: 0}]}\n  frost: {every: 1y}\n",
            ),
            (
                "sensors:\n",
                "sensors:\n  shed: {topic: shed/t, below: 2, detects: {frost: 0.9}, "
                "false_alarm: {every: 9y}}\n",
            ),
            ("alerts:\n", "alerts:\n  frost: {threshold: 50%}\n"),
        )
    )
    assert not_carried == []
    assert "alerts.leak: threshold: 10%" in carried
    assert (home.grace, home.alerts["leak"].repeat, home.alerts["leak"].backstop) == (120, 3600, 90)
    assert (home.alerts["intruder"].threshold, home.alerts["intruder"].confirm) == (0.01, 30)
    smoke = home.sensors["kitchen_smoke"]
    assert (smoke.detects["cooking"], smoke.detects["shower"], smoke.trusted) == (0.7, 0.2, True)
    assert (home.sensors["shed"].below, home.sensors["shed"].detects) == (2, {"frost": 0.9})
    assert home.alerts["frost"].threshold == 0.5


def test_edits_that_have_no_equivalent_are_listed():
    home, carried, not_carried = run_upgrade(
        edit_family_home(
            ("fire_in_kitchen: {every: 750y}", "fire_in_kitchen: {every: 100y}"),
            ("leak_at_kitchen_leak: 0.9", "leak_at_kitchen_leak: 0.95"),
            ("  break_in: {threshold", "  # break_in: {threshold"),
            ("alerts:\n", "alerts:\n  pan: {event: fire_in_kitchen, threshold: 9%}\n"),
        )
    )
    assert carried == []
    assert [text.partition(" ")[0].rstrip(":") for text in not_carried] == [
        "causes.fire_in_kitchen",
        "sensors.kitchen_leak.detects",
        "alerts.break_in",
        "alerts.pan",
    ]
    assert "pan" not in home.alerts


def test_the_owners_own_animal_counts_as_a_pet():
    text = edit_family_home(("causes:\n", "causes:\n  cat: {every: 2h}\n"))
    assert run_upgrade(text.replace("resident_indoors: 0.", "cat: 0.3, resident_indoors: 0."))[
        0
    ].pets


def test_other_homes_are_not_recognized():
    paths = [*(ROOT / "config").glob("*.yaml"), *(ROOT / "tests/cases/homes").glob("*.yaml")]
    homes = [*map(load_home, paths), *(home_from_data(expand_home(path)) for path in paths)]
    assert not any(map(is_legacy_generated, homes))


def test_the_command_writes_a_copy_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("maple.yaml").write_text(text := edit_family_home(("grace: 90s", "grace: 45s")))
    command = ["init", "--broker", f"mqtt://127.0.0.1:{find_free_port()}", "--upgrade"]
    assert main([*command, "maple.yaml", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["carried"] == ["grace: 45s"]
    assert "The broker was not read" in result["notes"][-1]
    assert Path("maple.yaml").read_text() == text
    assert load_home("maple.yaml.new").name == "maple"
    assert main([*command, "maple.yaml"]) == 2
    assert "never overwrites" in capsys.readouterr().err
    assert main([*command, "maple.yaml.new"]) == 2
    assert "already has `preset`" in capsys.readouterr().err
    assert main([*command, shutil.copy(ROOT / "config/minimal.yaml", ".")]) == 2
    assert "was not written by `edged init`" in capsys.readouterr().err


def test_the_broker_supplies_what_the_old_file_lacks(broker, tmp_path, capsys):
    client = broker.connect_client()
    devices = SUITE["houses"]["flat"]["devices"] | {"Plant room": "water", "Shed smoke": "smoke"}
    for topic, payload in (build_announcements(devices) | {"alarmo/state": "disarmed"}).items():
        client.publish(topic, payload, retain=True)
    path = shutil.copy(LEGACY_DIRECTORY / "flat.yaml", tmp_path)
    assert main(["init", "--broker", broker.url, "--seconds", "0.3", "--upgrade", path]) == 0
    home = load_home(f"{path}.new")
    assert list(home.sensors) == ["hall_smoke", "front_door", "plant_room"]
    assert home.sensors["hall_smoke"].ieee == "0x0000000000000001"
    assert home.context["panel"].topic == ("alarmo/state",)
    assert "not in the home: shed_smoke" in capsys.readouterr().out


def test_the_daemon_logs_the_advice(broker, start_daemon):
    daemon = start_daemon(broker, LEGACY_DIRECTORY / "flat.yaml")
    [event] = wait_until(lambda: daemon.get_events("upgrade_advised"))
    assert "edged init --upgrade" in event["detail"]
