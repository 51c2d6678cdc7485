"""Trouble, protection, bypass and the walk test, on Zigbee devices."""

import json

import pytest

from edged.engine.events import FiltersChanged
from edged.engine.home_state import Problem
from tests.support.engine_harness import EngineHarness
from tests.support.preset_house import create_preset_house, get_advisories, get_openings
from tests.support.scenarios import build_device_list, build_home_data

HOUR, DAY = 3600, 86400
DEVICES = {"Hall smoke": "smoke", "Loft smoke": "smoke", "Sink": "water", "Front door": "contact"}
CLEAR = {"smoke": False, "water_leak": False, "contact": True, "battery": 90, "tamper": False}
DEVICE_LIST, BRIDGE = "zigbee2mqtt/bridge/devices", "zigbee2mqtt/bridge/state"


def create_zigbee_house(mode="disarmed", **home_keys):
    house = EngineHarness(json.dumps(build_home_data(DEVICES) | home_keys))
    house.send(0, "alarmo/state", mode, True).send(0, DEVICE_LIST, build_device_list(DEVICES), True)
    return send_reports(house, 0)


def send_reports(house, time, names=DEVICES, **values):
    for name in names:
        house.send(time, f"zigbee2mqtt/{name}", CLEAR | values)
    return house


def get_titles(house):
    return [(time, advisory["title"]) for time, advisory in get_advisories(house)]


def get_levels(house):
    alerts = house.get_payloads("protection")[-1]["alerts"]
    return {name: entry["status"] for name, entry in alerts.items() if entry["status"] != "ok"}


def test_a_sensor_has_a_set_of_conditions_and_its_status_is_the_worst():
    house = send_reports(create_zigbee_house(), 10, ["Hall smoke"], battery=2, tamper=True).at(400)
    health = house.get_payloads("health/hall_smoke")[-1]
    assert (health["status"], health["conditions"]) == ("tamper", ["tamper", "low_battery"])
    assert (310, "Hall smoke: battery at 2%") in get_titles(house)
    assert get_levels(house) == {"fire": "degraded"}


def test_an_alert_is_unprotected_once_all_its_sensors_are_blind():
    house = create_zigbee_house().send(10, "zigbee2mqtt/Hall smoke/availability", "offline")
    assert get_levels(house) == {"fire": "degraded"}
    house.send(20, "zigbee2mqtt/Loft smoke/availability", "offline")
    assert get_levels(house) == {"fire": "unprotected"}


@pytest.mark.parametrize(("mode", "is_urgent"), [("disarmed", False), ("armed_away", True)])
def test_a_dead_bridge_is_one_advisory_a_day_and_urgent_while_armed(mode, is_urgent):
    house = create_zigbee_house(mode).send(10, BRIDGE, "offline").at(2 * DAY)
    advisories = [(time, len(a["sensors"]), a["urgent"]) for time, a in get_advisories(house)]
    assert advisories == [(310, 4, is_urgent), (DAY + 310, 4, is_urgent)]


def test_a_bridge_that_dies_without_a_last_will_is_one_advisory():
    house = create_zigbee_house()
    for index, name in enumerate(DEVICES):
        send_reports(house, HOUR * index, [name])
    assert [title for _, title in get_titles(house.at(40 * HOUR))] == ["4 sensors are silent"]


def test_a_flapping_sensor_does_not_flood_the_owner():
    house = create_zigbee_house()
    for index in range(100):
        state = "online" if index % 2 else "offline"
        house.send(10 + 400 * index, "zigbee2mqtt/Sink/availability", state)
    assert [a["type"] for _, a in get_advisories(house)] == ["trouble", "restored", "trouble"]


def test_a_sensor_that_is_offline_in_short_spells_is_trouble():
    house = create_zigbee_house()
    for index in range(6):
        state = "online" if index % 2 else "offline"
        house.send(10 + 200 * index, "zigbee2mqtt/Sink/availability", state)
    assert get_titles(house) == [(510, "Sink: offline")]


def test_a_battery_level_that_wavers_around_the_limit_is_one_trouble():
    house = create_zigbee_house()
    for hour in range(1, 20):
        send_reports(house, hour * HOUR, ["Sink"], battery=9 if hour % 2 else 13)
    assert len(get_advisories(house)) == 1


def test_trouble_survives_a_restart_and_is_neither_repeated_nor_forgotten():
    house = send_reports(create_zigbee_house(), 10, ["Sink"], battery_low=True).at(200)
    house.restart(210).resume().at(1000).restart(1010).resume().at(2000)
    send_reports(house, 3000, ["Sink"], battery_low=False).at(4000)
    assert [(time, a["type"]) for time, a in get_advisories(house)] == [
        (310, "trouble"),
        (3300, "restored"),
    ]


def test_daily_restarts_do_not_hide_a_silent_sensor():
    house = create_zigbee_house()
    for time in range(10 * HOUR, 40 * HOUR, 10 * HOUR):
        send_reports(house, time, list(DEVICES)[1:]).restart(time + 1).resume()
    assert [title for _, title in get_titles(house)] == ["Hall smoke: silent"]


def test_time_switched_off_does_not_make_sensors_silent():
    assert not get_advisories(create_zigbee_house().restart(5 * DAY).resume().at(5 * DAY + HOUR))


def test_a_sensor_that_is_never_received_is_trouble():
    house = EngineHarness("{preset: residential, sensors: {sink: {kind: water, topic: typo}}}")
    assert [title for _, title in get_titles(house.at(26 * HOUR))] == ["Sink: never received"]
    assert get_levels(house) == {"leak": "unprotected"}


def test_an_unknown_panel_state_leaves_intrusion_unprotected():
    house = create_zigbee_house("armed_away").send(10, "alarmo/state", "abwesend")
    assert "unguarded" in get_advisories(house)[0][1]["message"]
    assert get_levels(house) == {"intruder": "unprotected", "break_in": "unprotected"}


def test_a_daemon_problem_is_trouble_after_a_minute():
    house = create_zigbee_house()
    house.engine.set_problem("broker", Problem("No broker", "Start it.", is_blinding=True), 10)
    assert set(get_levels(house.at(11)).values()) == {"unprotected"}
    house.at(100).engine.set_problem("broker", None, 100)
    assert get_titles(house.at(500)) == [(70, "No broker"), (400, "Resolved: No broker")]


def test_devices_that_swap_names_are_followed_across_a_restart():
    swapped = {
        "Sink": "smoke",
        "Loft smoke": "smoke",
        "Hall smoke": "water",
        "Front door": "contact",
    }
    house = create_zigbee_house().send(10, DEVICE_LIST, build_device_list(swapped))
    assert FiltersChanged() in house.engine.take_events()
    send_reports(house.restart(20).resume(), 30, ["Sink"], smoke=True).at(100)
    assert house.alerts[0]["evidence"][0]["sensor"] == "hall_smoke"
    assert not get_advisories(house, "trouble")


def test_a_replacement_under_the_same_name_is_adopted_and_a_removal_is_trouble():
    devices = build_device_list(DEVICES)
    devices[0]["ieee_address"] = "0xfeed"
    house = create_zigbee_house().send(10, DEVICE_LIST, devices[:-1]).at(400)
    assert get_titles(house) == [(310, "Front door: no longer on the bridge")]


@pytest.mark.parametrize(
    ("ignored", "titles"), [("x", [(10, "Cellar: not in the home")]), ("cell*", [])]
)
def test_a_new_detector_on_the_bridge_is_trouble_at_once(ignored, titles):
    devices = build_device_list(DEVICES | {"Cellar": "water", "Shed": "motion"})
    house = create_zigbee_house(ignored_devices=ignored).send(10, DEVICE_LIST, devices)
    assert get_titles(house.at(10)) == titles


@pytest.mark.parametrize("payload", ["", "[]", "{", '[{"ieee_address": 1}]', "[[]]", b"\xff"])
def test_a_malformed_device_list_changes_nothing(payload):
    assert not get_advisories(create_zigbee_house().send(10, DEVICE_LIST, payload).at(HOUR))


def test_a_bypass_shows_while_it_lasts_survives_a_restart_and_ends():
    house = create_preset_house()
    assert house.send_command(10, "bypass", sensor="boiler_co", duration="1h")["ok"]
    house.at(20, boiler_co="on").restart(30).resume().at(HOUR)
    assert (house.get_health("boiler_co"), house.alerts) == ("bypassed", [])
    assert get_levels(house) == {"carbon_monoxide": "unprotected"}
    assert get_openings(house.at(HOUR + 10)) == [(HOUR + 10, "carbon_monoxide")]


@pytest.mark.parametrize("keys", [{"sensor": "sink"}, {"sensor": "sink", "for": "1y"}, {"for": 5}])
def test_a_bypass_needs_a_sensor_and_an_end(keys):
    assert not create_preset_house().send_command(10, "bypass", **keys)["ok"]


def test_bypassing_a_stuck_detector_closes_its_incident_without_calling_it_clear():
    house = create_preset_house().at(10, boiler_co="on")
    house.send_command(20, "bypass", sensor="boiler_co", duration="1h")
    assert "bypassed" in get_advisories(house, "closed")[0][1]["message"]


def test_a_walk_test_ticks_off_sensors_and_raises_nothing_during_or_after():
    house = create_preset_house()
    house.send_command(10, "test")
    names = ["kitchen_smoke", "hall_smoke", "bedroom_smoke", "front_door"]
    for index, name in enumerate(names):
        house.at(20 + 60 * index, **{name: "on"}).at(50 + 60 * index, **{name: "off"})
    assert house.restart(300).resume().engine.get_status(300)["walk_test"]["tested"] == names
    house.at(1000, kitchen_smoke="on").at(1010, kitchen_smoke="off").at(1050)
    assert (house.alerts, get_advisories(house), get_levels(house)) == ([], [], {})


def test_a_sensor_that_reaches_its_backstop_alerts_during_a_walk_test():
    house = create_preset_house()
    house.send_command(10, "test")
    assert get_openings(house.at(20, hall_smoke="on").at(100)) == [(80, "fire")]


def test_a_walk_test_is_refused_while_armed_and_ends_on_arming():
    assert not create_preset_house("armed_away").send_command(10, "test")["ok"]
    house = create_preset_house()
    house.send_command(10, "test")
    assert house.at(20, panel="armed_away").engine.get_status(20)["walk_test"] is None


def test_an_alert_is_degraded_until_one_of_its_sensors_has_reported():
    house = EngineHarness("{preset: residential, sensors: {sink: {kind: water, topic: sink}}}")
    assert get_levels(house.at(HOUR)) == {"leak": "degraded"}
    assert (get_levels(house.at(HOUR + 1, sink="dry")), get_advisories(house)) == ({}, [])
