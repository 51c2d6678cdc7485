"""Backstops, the panel, advisories and alert texts in a preset home."""

import pytest

from tests.support.engine_harness import HOUSE, create_quiet_house
from tests.support.preset_house import create_preset_house, get_advisories, get_openings

HOUR = 3600


def test_a_backstop_accumulates_across_findings_and_sensors_for_an_hour():
    house = create_preset_house().at(10, kitchen_smoke="on").at(40, kitchen_smoke="off")
    assert get_openings(house.at(2000, hall_smoke="on").at(2100)) == [(2030, "fire")]
    assert house.alerts[0]["opened_by"] == "backstop"
    house = create_preset_house().at(10, kitchen_smoke="on").at(40, kitchen_smoke="off")
    assert get_openings(house.at(4000, hall_smoke="on").at(4100)) == [(4060, "fire")]


def test_a_chattering_detector_loses_none_of_its_time():
    house = create_preset_house(alerts={"fire": {"threshold": "100%"}})
    for index in range(300):
        house.at(10 + index, hall_smoke="on").at(10.25 + index, hall_smoke="off")
    assert get_openings(house) == [(pytest.approx(249.25, abs=1), "fire")]


def test_a_home_without_a_preset_accumulates_too_and_its_backstop_covers_water():
    text = HOUSE.replace("leak: {threshold: 0.05}", "leak: {threshold: 1, backstop: 90s}")
    house = create_quiet_house(text).at(10, floor="wet").at(70, floor="dry").at(2000, floor="wet")
    assert house.at(2100).alert_log == [(2030, "leak", "backstop")]


def test_toast_before_leaving_does_not_count_toward_the_away_backstop():
    house = create_preset_house().at(10, kitchen_smoke="on").at(40, kitchen_smoke="off")
    assert not house.at(60, panel="armed_away").at(HOUR).alerts


def test_corroboration_opens_an_incident_by_the_threshold_before_the_backstop():
    house = create_preset_house().at(10, kitchen_smoke="on").at(20, lounge_climate=70)
    assert (get_openings(house), house.alerts[0]["opened_by"]) == ([(20, "fire")], "threshold")


def test_a_thermometer_needs_a_second_different_value():
    house = create_preset_house().at(10, lounge_climate=100).at(900, lounge_climate=100)
    assert not house.at(1800).alerts
    assert get_openings(house.at(1801, lounge_climate=120)) == [(1801, "fire")]
    assert "Lounge climate reads 120 °C." in house.alerts[0]["message"]


def test_an_incident_closes_even_if_a_reminder_falls_due_at_that_instant():
    house = create_preset_house().at(10, boiler_co="on").at(610, boiler_co="off").at(HOUR)
    assert len(house.alerts) == 1
    [(time, closed)] = get_advisories(house, "closed")
    assert (time, closed["duration"]) == (910, 900)
    assert closed["incident"] == house.alerts[0]["incident"]


def test_reminders_back_off_unless_repeat_is_written():
    house = create_preset_house().at(0, boiler_co="on").at(5 * HOUR)
    assert [time / 900 for time, *_ in house.alert_log] == [0, 1, 2, 3, 4, 6, 10, 18]
    house = create_preset_house(alerts={"carbon_monoxide": {"repeat": "15min"}})
    assert len(house.at(0, boiler_co="on").at(5 * HOUR).alerts) == 21


def test_silence_needs_an_open_incident_and_ends_with_it():
    house = create_preset_house()
    assert not house.send_command(1, "silence", alert="leak", duration="5min")["ok"]
    house.at(10, sink="on").at(200).send_command(200, "silence", duration="10min")
    house.at(210, sink="off").at(520, sink="on").at(620)
    assert [time for time, _ in get_openings(house)] == [100, 520]


def test_the_latest_alert_is_retained_and_a_drill_does_not_replace_it():
    house = create_preset_house().at(10, boiler_co="on")
    house.send_command(20, "drill", alert="carbon_monoxide")
    retained = house.restart(30).resume().engine.get_retained(30)
    assert [p.payload for p in retained if "/latest/" in p.topic] == house.alerts[:1]


def test_acknowledging_a_drill_leaves_the_real_incident_alone():
    house = create_preset_house().at(10, boiler_co="on")
    house.send_command(20, "drill", alert="carbon_monoxide")
    reply = house.send_command(21, "ack", incident=house.alerts[-1]["incident"])
    assert reply["ok"]
    assert "drill" in reply["detail"]
    assert not house.get_state("carbon_monoxide")["acknowledged"]


def test_the_text_says_what_where_and_what_to_do_with_no_low_probability():
    (alert,) = create_preset_house().at(10, kitchen_smoke="on").at(70).alerts
    assert alert["title"] == "Fire alarm: Kitchen"
    assert alert["message"].startswith("Kitchen smoke has been sounding for 1 minute. ")
    assert "fire service" in alert["message"]
    assert "%" not in alert["message"]


def test_the_owner_may_write_the_text():
    house = create_preset_house(alerts={"leak": {"title": "Wet {x}", "message": "Valve: cellar"}})
    alert = house.at(10, sink="on").at(100).alerts[0]
    assert (alert["title"], alert["message"]) == ("Wet {x}", "Valve: cellar")


def test_at_most_one_below_threshold_advisory_an_hour_for_each_alert():
    house = create_preset_house()
    for start in (10, 1000, 4000):
        house.at(start, kitchen_smoke="on", sink="on").at(
            start + 5, kitchen_smoke="off", sink="off"
        )
    advisories = get_advisories(house.at(5000), "below_threshold")
    assert sorted((time, a["alert"]) for time, a in advisories) == [
        (110, "fire"),
        (110, "leak"),
        (3710, "fire"),
        (3710, "leak"),
    ]
    assert "began 45 minutes ago" in advisories[-1][1]["message"]


def test_a_bounce_is_an_advisory_and_a_brief_close_does_not_end_an_opening():
    house = create_preset_house("armed_away").at(100, back_door="on").at(101, back_door="off")
    assert not house.at(400).alerts
    assert [a["sensors"] for _, a in get_advisories(house)] == [["back_door"]]
    house.at(500, back_door="on").at(501, back_door="off").at(502, back_door="on")
    assert get_openings(house.at(503, back_door="off").at(600)) == [(562, "intruder")]


@pytest.mark.parametrize("mode", ["armed_away", "armed_home", "armed_night", "armed_vacation"])
@pytest.mark.parametrize("sensor", ["back_door", "lounge_glass"])
def test_a_perimeter_trip_alerts_in_every_armed_mode_unless_a_disarm_follows(mode, sensor):
    assert create_preset_house(mode).at(100, **{sensor: "on"}).at(163).alerts
    house = create_preset_house(mode).at(100, **{sensor: "on"}).at(159, panel="disarmed")
    assert not house.at(HOUR).alerts
    assert not get_advisories(house)


@pytest.mark.parametrize(("mode", "alert_count"), [("armed_night", 0), ("armed_home", 1)])
def test_a_bedroom_window_is_exempt_only_at_night(mode, alert_count):
    assert len(create_preset_house(mode).at(100, bedroom_window="on").at(200).alerts) == alert_count


def test_the_owners_confirm_is_the_backstops_entry_delay_and_findings_outlast_it():
    house = create_preset_house("armed_away", alerts={"intruder": {"confirm": "10min"}})
    assert get_openings(house.at(100, lounge_glass="on").at(105, lounge_glass="off").at(800)) == [
        (700, "intruder")
    ]
    assert "Lounge glass" in house.alerts[0]["message"]


@pytest.mark.parametrize("pets", [False, True])
def test_a_trip_after_an_exit_makes_the_door_count(pets):
    house = create_preset_house(pets=pets).at(100, panel="armed_away")
    house.at(130, front_door="on").at(136, front_door="off").at(250, lounge_motion="on")
    assert get_openings(house.at(400)) == [(310, "intruder")]


def test_motion_long_after_an_exit_does_not_revive_the_door():
    house = create_preset_house().at(100, panel="armed_away")
    house.at(130, front_door="on").at(136, front_door="off")
    assert not house.at(900, lounge_motion="on").at(990, lounge_motion="off").at(HOUR).alerts


def test_the_end_of_grace_erases_no_trip_that_came_after_arming():
    house = create_preset_house().at(100, panel="armed_away").at(150, hall_motion="on")
    assert get_openings(house.at(170, lounge_motion="on").at(300)) == [(230, "intruder")]


def test_continuous_motion_on_one_sensor_alerts():
    house = create_preset_house("armed_away").at(100, hall_motion="on").at(600)
    assert get_openings(house) == [(460, "intruder")]


def test_a_disarm_closes_an_intrusion_and_says_so():
    house = create_preset_house("armed_away").at(100, back_door="on").at(300, panel="disarmed")
    assert not house.get_state("intruder")["active"]
    assert "disarmed" in get_advisories(house, "closed")[0][1]["message"]


def test_a_panel_that_is_first_received_as_pending_counts_as_armed():
    house = create_preset_house("pending").at(5, back_door="on").at(100)
    assert get_openings(house) == [(67, "intruder")]


def test_pets_do_not_explain_a_camera_that_sees_a_person():
    house = create_preset_house("armed_away", {"hall_motion": {"kind": "camera"}}, pets=True)
    for time in (100, 150, 200):
        house.at(time, hall_motion="on").at(time + 20, hall_motion="off")
    assert get_openings(house.at(400)) == [(260, "intruder")]


@pytest.mark.parametrize(
    ("motion", "openings"),
    [
        ([(220, "off")], []),
        ([], [(492, "intruder")]),
        ([(420, "off"), (450, "on")], [(510, "intruder")]),
    ],
)
def test_motion_that_outlasts_an_exit_makes_the_door_count(motion, openings):
    house = create_preset_house().at(80, hall_motion="on").at(100, panel="armed_away")
    house.at(130, front_door="on").at(136, front_door="off")
    for time, value in motion:
        house.at(time, hall_motion=value)
    assert get_openings(house.at(2000)) == openings
