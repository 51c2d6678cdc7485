"""Timelines in the homes that `edged init` writes, at three sizes."""

from functools import cache, partial

import pytest

from edged.interop.generator.home import generate_home
from tests.support.zigbee_fixtures import (
    NIGHT,
    NOON,
    ZigbeeScenario,
    build_inventory,
    generate_device_names,
    generate_zigbee_home,
)

FLAT = [
    *("Kitchen smoke", "Landing smoke", "Kitchen leak", "Boiler CO", "Meter gas"),
    *("Hall motion", "Lounge motion", "Front door", "Kitchen climate"),
]
HOUSES = {"flat": FLAT, "house": generate_device_names(8), "mansion": generate_device_names(24)}


@cache
def get_scenario_factory(house, pets):
    return partial(ZigbeeScenario, generate_zigbee_home(HOUSES[house], pets=pets), HOUSES[house])


@pytest.fixture(params=HOUSES)
def create_scenario(request):
    return get_scenario_factory(request.param, False)


@pytest.fixture(params=HOUSES)
def create_pet_scenario(request):
    return get_scenario_factory(request.param, True)


@pytest.mark.parametrize("start", [NOON, NIGHT])
@pytest.mark.parametrize("detector", ["Kitchen smoke", "Landing smoke"])
def test_toast_that_clears_in_30_s_raises_nothing(create_scenario, start, detector):
    assert (
        create_scenario(start)
        .send_alarm(0, detector)
        .send_clear(30, detector)
        .run_and_get_alert_times()
        == {}
    )


def test_toast_that_reaches_two_detectors_by_day_raises_nothing(create_scenario):
    scenario = create_scenario().send_alarm(0, "Kitchen smoke").send_alarm(5, "Landing smoke")
    assert (
        scenario.send_clear(25, "Landing smoke")
        .send_clear(30, "Kitchen smoke")
        .run_and_get_alert_times()
        == {}
    )


@pytest.mark.parametrize("house", ["flat", "house"])
def test_any_detector_that_keeps_sounding_alerts_within_60_s(house):
    for detector in (name for name in HOUSES[house] if name.endswith("smoke")):
        assert (
            get_scenario_factory(house, False)()
            .send_alarm(0, detector)
            .run_and_get_alert_times(60)["fire"]
            <= 60
        )


def test_two_detectors_at_night_alert_as_the_second_sounds(create_scenario):
    scenario = create_scenario(NIGHT).send_alarm(0, "Kitchen smoke").send_alarm(10, "Landing smoke")
    assert 10 <= scenario.run_and_get_alert_times()["fire"] <= 12


def test_a_detector_that_the_fire_destroys_still_alerts(create_scenario):
    scenario = create_scenario().send_alarm(0, "Kitchen smoke")
    scenario.send(20, "zigbee2mqtt/Kitchen smoke/availability", {"state": "offline"})
    assert scenario.run_and_get_alert_times(60) == {"fire": 60}


def test_a_cached_test_flag_hides_no_fire(create_scenario):
    scenario = create_scenario().send(0, "zigbee2mqtt/Kitchen smoke", {"smoke": True, "test": True})
    assert scenario.run_and_get_alert_times(60) == {"fire": 60}


def test_a_thermometers_error_code_is_no_fire(create_scenario):
    assert (
        create_scenario()
        .send(0, "zigbee2mqtt/Kitchen climate", {"temperature": 999})
        .run_and_get_alert_times()
        == {}
    )


def test_co_and_gas_alert_at_once(create_scenario):
    assert create_scenario().send_alarm(0, "Boiler CO").run_and_get_alert_times(1) == {
        "carbon_monoxide": 0
    }
    assert create_scenario().send_alarm(0, "Meter gas").run_and_get_alert_times(1) == {
        "gas_leak": 0
    }


def test_a_wet_floor_alerts_within_3_minutes_and_a_mop_does_not(create_scenario):
    assert (
        create_scenario().send_alarm(0, "Kitchen leak").run_and_get_alert_times(180)["leak"] <= 180
    )
    assert (
        create_scenario()
        .send_alarm(0, "Kitchen leak")
        .send_clear(40, "Kitchen leak")
        .run_and_get_alert_times()
        == {}
    )


@pytest.mark.parametrize("mode", ["armed_away", "armed_vacation", "pending", "triggered"])
def test_when_armed_two_motion_sensors_alert_with_no_door(create_scenario, mode):
    scenario = (
        create_scenario(panel=mode).send_alarm(0, "Hall motion").send_alarm(10, "Lounge motion")
    )
    assert scenario.send_clear(20, "Hall motion").send_clear(
        30, "Lounge motion"
    ).run_and_get_alert_times() == {"intruder": 70}


def test_when_armed_one_motion_sensor_raises_nothing(create_scenario):
    scenario = create_scenario(panel="armed_away").send_alarm(0, "Hall motion")
    assert scenario.send_clear(90, "Hall motion").run_and_get_alert_times() == {}


def leave_home(scenario):
    scenario.send_alarm(0, "Lounge motion").set_panel(5, "arming").send_alarm(10, "Hall motion")
    scenario.send_alarm(30, "Front door").send_clear(35, "Front door").set_panel(35, "armed_away")
    return scenario.send_clear(90, "Lounge motion").send_clear(200, "Hall motion")


def enter_home(scenario, second):
    scenario.send_alarm(second, "Front door").set_panel(second, "pending")
    return scenario.send_alarm(second + 8, "Hall motion")


def test_leaving_and_coming_home_raise_nothing(create_scenario):
    scenario = enter_home(leave_home(create_scenario()), 3600).set_panel(3640, "disarmed")
    assert scenario.send_alarm(3650, "Lounge motion").run_and_get_alert_times(5000) == {}


def test_coming_straight_back_for_the_keys_raises_nothing(create_scenario):
    assert (
        enter_home(leave_home(create_scenario()), 210)
        .set_panel(240, "disarmed")
        .run_and_get_alert_times()
        == {}
    )


def test_a_burglar_who_waits_for_the_owner_to_leave_alerts(create_scenario):
    assert enter_home(leave_home(create_scenario()), 240).set_panel(
        270, "triggered"
    ).run_and_get_alert_times() == {"intruder": 302}


def test_a_party_is_no_burglary():
    scenario = get_scenario_factory("house", False)()
    for second, name in enumerate(HOUSES["house"]):
        if name.endswith(("motion", "door", "window")):
            scenario.send_alarm(second, name)
    assert scenario.run_and_get_alert_times() == {}


def test_a_pet_raises_nothing_and_hides_no_burglar(create_pet_scenario):
    scenario = (
        create_pet_scenario(panel="armed_away")
        .send_alarm(0, "Hall motion")
        .send_alarm(10, "Lounge motion")
    )
    assert scenario.run_and_get_alert_times(200) == {}
    assert "intruder" in enter_home(scenario, 200).run_and_get_alert_times(300)


@pytest.mark.parametrize("mode", ["armed_night", "armed_home"])
def test_armed_with_people_at_home_the_doors_count_and_motion_does_not(create_scenario, mode):
    scenario = (
        create_scenario(NIGHT, mode).send_alarm(0, "Hall motion").send_alarm(10, "Lounge motion")
    )
    assert scenario.run_and_get_alert_times() == {}
    assert enter_home(create_scenario(NIGHT, mode), 0).set_panel(
        30, "triggered"
    ).run_and_get_alert_times() == {"break_in": 62}
    assert (
        enter_home(create_scenario(NIGHT, mode), 0)
        .set_panel(30, "disarmed")
        .run_and_get_alert_times()
        == {}
    )


def test_a_bedroom_window_may_be_opened_at_night():
    assert (
        get_scenario_factory("house", False)(NIGHT, "armed_night")
        .send_alarm(0, "Bedroom window")
        .run_and_get_alert_times()
        == {}
    )


@pytest.mark.parametrize("start", [NOON, NIGHT])
def test_a_home_of_one_smoke_detector(start):
    create_scenario = partial(
        ZigbeeScenario, generate_zigbee_home(["Hall smoke"]), ["Hall smoke"], start
    )
    assert (
        create_scenario()
        .send_alarm(0, "Hall smoke")
        .send_clear(30, "Hall smoke")
        .run_and_get_alert_times()
        == {}
    )
    assert create_scenario().send_alarm(0, "Hall smoke").run_and_get_alert_times()["fire"] <= 60


def test_a_zigbee_device_has_only_the_keys_that_the_preset_lacks():
    sensors = generate_home(build_inventory(FLAT)).sensors
    assert list(sensors["kitchen_climate"].keys) == ["name", "kind", "room", "topic", "ieee"]
    assert list(sensors["front_door"].keys) == ["name", "kind", "placement", "topic", "ieee"]


def test_a_thermometer_that_passes_300_degrees_still_alerts(create_scenario):
    scenario = create_scenario()
    for second, temperature in ((0, 70), (10, 350)):
        scenario.send(second, "zigbee2mqtt/Kitchen climate", {"temperature": temperature})
    assert scenario.run_and_get_alert_times()["fire"] <= 70


def test_without_a_panel_the_intrusion_alerts_wait_for_edged_to_be_armed():
    names = ["Hall motion", "Front door"]
    assert list(generate_zigbee_home(names, panel=False).alerts) == ["intruder", "break_in"]
    assert "edged arm" in generate_home(build_inventory(names, panel=False)).notes[0]
