"""The homes in config/ behave as their comments describe."""

from pathlib import Path

import pytest

from edged.analysis.explain import what_if
from edged.config.load import load_home
from tests.support.zigbee_fixtures import ZigbeeScenario

CONFIG = Path(__file__).parents[2] / "config"
HOUSE = load_home(CONFIG / "house.yaml")
ZIGBEE = [s.topic[0].split("/")[1] for s in HOUSE.sensors.values() if "zigbee" in s.topic[0]]
STOVE, CAMERA = "shellies/stove/relay/0/power", "frigate/hall/person"
FLOORS = ["shellies/flood-sink/sensor/flood", "shellies/flood-washer/sensor/flood"]


def create_scenario(panel="disarmed", watts=0):
    scenario = (
        ZigbeeScenario(HOUSE, ZIGBEE, panel=panel).send(-500, STOVE, watts).send(-500, CAMERA, 0)
    )
    return scenario.send(-500, FLOORS[0], False).send(-500, FLOORS[1], False)


def test_the_smoke_example_gives_the_analytic_posterior():
    fire = what_if(load_home(CONFIG / "smoke.yaml"), {"detector": "alarm"}).causes["fire"]
    assert fire == pytest.approx(0.0197676, abs=5e-8)


def test_the_minimal_home_distinguishes_a_splash_from_a_leak():
    home, topic = load_home(CONFIG / "minimal.yaml"), "home/sink/wet"
    assert (
        ZigbeeScenario(home).send(0, topic, "on").send(20, topic, "off").run_and_get_alert_times()
        == {}
    )
    assert ZigbeeScenario(home).send(0, topic, "on").run_and_get_alert_times()["leak"] < 60


@pytest.mark.parametrize("watts", [0, 1500])
def test_toast_raises_nothing(watts):
    assert (
        create_scenario(watts=watts)
        .send_alarm(0, "Kitchen smoke")
        .send_clear(30, "Kitchen smoke")
        .run_and_get_alert_times()
        == {}
    )


def test_switching_the_stove_off_at_the_alarm_does_not_make_it_a_fire():
    scenario = (
        create_scenario(watts=1500)
        .send_alarm(0, "Kitchen smoke")
        .send(5, STOVE, 0)
        .send_alarm(10, "Landing smoke")
    )
    assert (
        scenario.send_clear(30, "Landing smoke")
        .send_clear(45, "Kitchen smoke")
        .run_and_get_alert_times()
        == {}
    )


@pytest.mark.parametrize("watts", [0, 1500])
@pytest.mark.parametrize("detector", ["Kitchen smoke", "Landing smoke"])
def test_a_detector_that_keeps_sounding_alerts_within_60_s(detector, watts):
    assert (
        create_scenario(watts=watts).send_alarm(0, detector).run_and_get_alert_times()["fire"] <= 60
    )


def test_a_pan_fire_alerts_as_the_heat_arrives():
    scenario = (
        create_scenario(watts=1500).send_alarm(0, "Kitchen smoke").send_alarm(25, "Kitchen climate")
    )
    assert scenario.run_and_get_alert_times() == {"fire": 25}


@pytest.mark.parametrize("panel", ["disarmed", "armed_away"])
def test_two_detectors_with_the_stove_off_do_not_wait_for_the_backstop(panel):
    assert (
        create_scenario(panel)
        .send_alarm(0, "Kitchen smoke")
        .send_alarm(10, "Landing smoke")
        .run_and_get_alert_times()["fire"]
        <= 30
    )


def test_co_alerts_at_once():
    assert create_scenario().send_alarm(0, "Boiler CO").run_and_get_alert_times() == {
        "carbon_monoxide": 0
    }


@pytest.mark.parametrize("floor", FLOORS)
def test_a_burst_pipe_alerts_within_3_minutes_and_mopping_does_not(floor):
    assert create_scenario().send(0, floor, True).run_and_get_alert_times()["leak"] <= 180
    assert (
        create_scenario().send(0, floor, True).send(45, floor, False).run_and_get_alert_times()
        == {}
    )


def test_the_cat_raises_nothing():
    assert (
        create_scenario("armed_away")
        .send_alarm(0, "Hall motion")
        .send_alarm(20, "Lounge motion")
        .run_and_get_alert_times()
        == {}
    )


def test_a_burglar_at_the_door_alerts_after_the_entry_delay():
    scenario = (
        create_scenario("armed_away")
        .send_alarm(0, "Back door")
        .set_panel(0, "pending")
        .send_alarm(5, "Lounge motion")
    )
    assert scenario.set_panel(30, "triggered").run_and_get_alert_times() == {"intruder": 47}


def test_the_camera_distinguishes_a_burglar_at_a_window_from_the_cat():
    scenario = (
        create_scenario("armed_away").send_alarm(0, "Lounge motion").send_alarm(10, "Hall motion")
    )
    assert scenario.send(12, CAMERA, 1).run_and_get_alert_times() == {"intruder": 57}


def test_leaving_and_coming_home_raise_nothing():
    scenario = (
        create_scenario()
        .send_alarm(0, "Lounge motion")
        .set_panel(5, "arming")
        .send_alarm(10, "Hall motion")
    )
    scenario.send(10, CAMERA, 1).send_alarm(30, "Front door").send_clear(35, "Front door").send(
        35, CAMERA, 0
    )
    scenario.set_panel(65, "armed_away").send_clear(90, "Lounge motion").send_clear(
        120, "Hall motion"
    )
    scenario.send_alarm(3600, "Front door").set_panel(3600, "pending").send_alarm(
        3603, "Hall motion"
    )
    assert (
        scenario.send(3603, CAMERA, 1).set_panel(3630, "disarmed").run_and_get_alert_times(5000)
        == {}
    )
