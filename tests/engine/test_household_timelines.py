"""Timelines at the boundaries of the preset's rules, in which a household could be misled."""

import pytest

from edged.config.kinds import KINDS
from edged.config.preset.locations import infer_placement
from tests.support.engine_harness import create_quiet_house
from tests.support.preset_house import (
    build_preset_text,
    create_preset_house,
    get_advisories,
    get_openings,
)

HOUR, DAY = 3600, 86400
NIGHT_START = 11 * HOUR
DETECTORS = ("kitchen_smoke", "hall_smoke", "bedroom_smoke")


def get_titles(house, advisory_type=None):
    return [(time, payload["title"]) for time, payload in get_advisories(house, advisory_type)]


def add_pulse(house, start, duration, *sensors):
    house.at(start, **dict.fromkeys(sensors, "on"))
    return house.at(start + duration, **dict.fromkeys(sensors, "off"))


@pytest.mark.parametrize("lead_time", [1, 30, 100, 300])
@pytest.mark.parametrize("is_restarted", [False, True])
def test_toast_on_interconnected_detectors_is_no_fire_when_night_begins(lead_time, is_restarted):
    house = add_pulse(create_preset_house(), NIGHT_START - lead_time, 50, *DETECTORS)
    if is_restarted:
        house.at(NIGHT_START + 50).restart(NIGHT_START + 50).resume()
    assert not house.at(NIGHT_START + 900).alerts


def test_detectors_that_start_together_at_night_are_separate_evidence():
    house = add_pulse(create_preset_house(), NIGHT_START + 900, 50, *DETECTORS)
    assert [alert["opened_by"] for alert in house.alerts[:1]] == ["threshold"]


@pytest.mark.parametrize("kind", ["motion", "camera", "contact"])
def test_an_owner_who_passes_an_outdoor_sensor_after_the_door_raises_nothing(kind):
    keys = {"lounge_motion": {"kind": kind, "placement": "outdoors"}}
    house = create_preset_house(sensor_keys=keys).at(100, panel="armed_away")
    add_pulse(add_pulse(house, 105, 8, "front_door"), 118, 10, "lounge_motion").at(HOUR)
    assert not house.alerts and not get_advisories(house)


def test_an_outdoor_sensor_does_not_hide_an_intruder_who_enters_within_grace():
    keys = {"lounge_motion": {"placement": "outdoors"}}
    house = create_preset_house(sensor_keys=keys).at(100, panel="armed_away")
    add_pulse(house.at(102, lounge_motion="on"), 105, 8, "front_door").at(120, hall_motion="on")
    assert get_openings(house.at(400)) == [(180, "intruder")]


@pytest.mark.parametrize("later_state", [None, "armed_away", "triggered"])
@pytest.mark.parametrize("is_restarted", [False, True])
def test_an_unknown_panel_state_does_not_cancel_an_entry_delay(later_state, is_restarted):
    house = create_preset_house("armed_away").at(1000, back_door="on").at(1005, panel="voralarm")
    if is_restarted:
        house.restart(1010).resume()
    if later_state:
        house.at(1030, panel=later_state)
    assert get_openings(house.at(1100)) == [(1062, "intruder")]
    assert len(get_advisories(house.at(HOUR), "closed")) == 1


def test_a_disarm_after_an_unknown_panel_state_cancels_the_entry_delay():
    house = create_preset_house("armed_away").at(1000, back_door="on").at(1005, panel="voralarm")
    assert not house.at(1030, panel="disarmed").at(HOUR).alerts


def test_a_stale_panel_does_not_cancel_an_entry_delay():
    context = {"panel": {"kind": "panel", "topic": "panel", "stale_after": "1020s"}}
    house = create_preset_house("armed_away", context=context).at(1000, back_door="on")
    assert get_openings(house.at(1100)) == [(1062, "intruder")]


def test_the_states_of_a_zigbee_keypad_are_understood():
    house = create_preset_house("disarm").at(10, panel="exit_delay").at(40, panel="arm_all_zones")
    house.at(1000, back_door="on").at(1001, panel="entry_delay").at(1031, panel="in_alarm")
    assert get_openings(house.at(1100)) == [(1062, "intruder")]
    assert not get_advisories(house)


def test_an_alarm_soon_after_an_advisory_survives_a_restart_and_a_much_later_disarm():
    house = add_pulse(create_preset_house("armed_away"), 100, 30, "hall_motion")
    add_pulse(house, 1500, 30, "lounge_motion").at(1700).restart(1700).resume()
    house.at(2500, hall_motion="on").at(2520, panel="disarmed").at(3 * HOUR)
    advisories = get_advisories(house, "below_threshold")
    assert [(time, payload["sensors"]) for time, payload in advisories] == [
        (200, ["hall_motion"]),
        (3800, ["lounge_motion"]),
    ]


@pytest.mark.parametrize(("is_disarmed", "openings"), [(True, []), (False, [(1182, "intruder")])])
def test_no_advisory_is_sent_during_a_long_entry_delay(is_disarmed, openings):
    house = create_preset_house("armed_away", alerts={"intruder": {"confirm": "3min"}})
    house.at(1000, front_door="on").at(1150, panel="disarmed" if is_disarmed else "triggered")
    assert get_openings(house.at(1300)) == openings
    assert not get_advisories(house.at(2 * HOUR), "below_threshold")


def test_an_intrusion_that_nobody_disarmed_ends_without_an_all_clear():
    house = create_preset_house("armed_away").at(1000, back_door="on").at(HOUR)
    [(_, advisory)] = get_advisories(house, "closed")
    assert advisory["title"] == "Intruder alert ended without an all-clear"
    assert "may still be inside. Back door is still open." in advisory["message"]


def test_a_detector_that_never_clears_gives_no_all_clear():
    house = create_preset_house(sensor_keys={"hall_smoke": {"clears_after": "2min"}})
    [(_, advisory)] = get_advisories(house.at(10, hall_smoke="on").at(HOUR), "closed")
    assert advisory["title"] == "Fire alert ended without an all-clear"
    assert "Hall smoke has not reported that the danger is over" in advisory["message"]


def test_a_detector_that_is_offline_gives_no_all_clear():
    house = add_pulse(create_preset_house(), 10, 100, "hall_smoke")
    [(_, advisory)] = get_advisories(house.at(120, hall_smoke="unavailable").at(HOUR), "closed")
    assert advisory["title"] == "Fire alert ended without an all-clear"
    assert "clear again" not in advisory["message"]


def test_an_edit_that_discards_a_sounding_detectors_reading_gives_no_all_clear():
    house = create_preset_house().at(10, hall_smoke="on").at(100)
    house.restart(100, build_preset_text({"hall_smoke": {"topic": "hall/smoke"}})).resume()
    assert [title for _, title in get_titles(house.at(HOUR), "closed")] == [
        "Fire alert ended without an all-clear"
    ]


def test_a_detector_that_has_cleared_gives_the_all_clear():
    house = add_pulse(create_preset_house(), 10, 100, "hall_smoke").at(HOUR)
    assert [title for _, title in get_titles(house, "closed")] == ["Fire alert over"]


@pytest.mark.parametrize("clears_after", ["30s", "3min", "10min"])
@pytest.mark.parametrize(
    ("times", "openings"),
    [
        ([1000, 1000.3, 1000.6, 1002], []),
        ([1000, 1020], []),
        ([1000, 1000.5, 1020, 1020.5, 1040], [(1100, "intruder")]),
    ],
)
def test_each_trip_of_a_radio_motion_sensor_counts_once(clears_after, times, openings):
    house = create_preset_house("armed_away", {"hall_motion": {"clears_after": clears_after}})
    for time in times:
        house.at(time, hall_motion="on")
    assert get_openings(house.at(HOUR)) == openings


def test_a_radio_motion_sensor_that_the_owner_set_off_before_arming_still_guards():
    house = create_preset_house(sensor_keys={"hall_motion": {"clears_after": "10min"}})
    house.at(90, hall_motion="on").at(100, panel="armed_away")
    for time in (300, 320, 340):
        house.at(time, hall_motion="on")
    assert get_openings(house.at(500)) == [(400, "intruder")]


def test_a_radio_contact_with_a_short_timeout_is_no_bounce():
    house = create_preset_house("armed_away", {"back_door": {"clears_after": "1s"}})
    assert get_openings(house.at(1000, back_door="on").at(1100)) == [(1060, "intruder")]


def test_a_detector_that_the_weekly_test_leaves_out_is_not_broken():
    house = create_preset_house()
    for week in range(40):
        add_pulse(house, 100 + week * 7 * DAY, 5, "kitchen_smoke")
        add_pulse(house, 160 + week * 7 * DAY, 5, "hall_smoke")
    assert not get_advisories(house.at(house.now + HOUR), "trouble")


def test_an_outdoor_sensor_beside_a_busy_street_is_not_broken():
    house = create_preset_house(sensor_keys={"hall_motion": {"placement": "outdoors"}})
    for time in range(100, DAY + 3 * HOUR, 900):
        add_pulse(house, time, 30, "hall_motion")
    assert not get_advisories(house)


@pytest.mark.parametrize(
    ("label", "placement"),
    [
        ("Porte-fenêtre chambre", "door"),
        ("Bathroom door/window sensor", "door"),
        ("Bedroom fire escape door", "door"),
        ("Bedroom veranda door", "door"),
        ("Schlafzimmer Balkontür", "door"),
        ("Schlafzimmer Terrassentür", "door"),
        ("Slaapkamer tuindeur", "door"),
        ("Cellar flap", "door"),
        ("Garage gate", "door"),
        ("Haustür", "door"),
        ("Garage cat flap", "pet_flap"),
        ("Katzentür", "pet_flap"),
        ("Garden gate", "outdoors"),
        ("Schlafzimmerfenster 2", "bedroom_window"),
        ("Slaapkamerraam", "bedroom_window"),
        ("Küchenfenster", "window"),
        ("Schlafzimmertür", "interior"),
        ("Badkamerdeur", "interior"),
        ("Kühlschranktür", "interior"),
    ],
)
def test_a_contacts_placement_follows_its_name(label, placement):
    assert infer_placement(KINDS["contact"], label, "") == placement


def create_wifi_house(count):
    names = [f"floor_{index}" for index in range(count)]
    sensors = {n: {"kind": "water", "topic": n, "availability": f"{n}/online"} for n in names}
    return create_preset_house(sensors=sensors).at(0, **dict.fromkeys(names, "off")), names


@pytest.mark.parametrize(("interval", "max_count"), [(0, 1), (2, 1), (90, 4), (400, 9)])
def test_a_router_that_takes_forty_devices_offline_does_not_flood_the_owner(interval, max_count):
    house, names = create_wifi_house(40)
    for start, state, advisory_type in ((100, "false", "trouble"), (12 * HOUR, "true", "restored")):
        for index, name in enumerate(names):
            house.send(start + index * interval, f"{name}/online", state)
        advisories = get_advisories(house.at(start + 10 * HOUR), advisory_type)
        assert sorted(n for _, payload in advisories for n in payload["sensors"]) == sorted(names)
        assert len(advisories) <= max_count


def test_a_device_that_stays_offline_delays_the_others_restoration_by_an_hour_at_most():
    house, names = create_wifi_house(5)
    for name in names:
        house.send(100, f"{name}/online", "false")
    for name in names[1:]:
        house.send(1000, f"{name}/online", "true")
    assert get_titles(house.at(DAY + 1000)) == [
        (400, "5 sensors are offline"),
        (1300 + HOUR, "Resolved: 4 sensors are offline"),
        (400 + DAY, "Floor 0: offline"),
    ]


def pause_between(house, start, end):
    house.at(start).engine.pause(start, start)
    house.at(end).engine.pause(end, start)
    return house


@pytest.mark.parametrize(
    ("end", "states", "expected_sensors"),
    [
        (4000, ["disarmed"], [["back_door"]]),
        (4000, ["pending", "disarmed"], []),
        (130, ["disarmed"], []),
    ],
)
def test_a_trip_before_an_undated_disarm_is_an_advisory(end, states, expected_sensors):
    house = pause_between(create_preset_house("armed_away"), 100, end)
    add_pulse(house, end, 0, "back_door")
    for state in states:
        house.at(end, panel=state)
    assert not house.resume().at(2 * HOUR).alerts
    assert [payload["sensors"] for _, payload in get_advisories(house)] == expected_sensors


def test_a_late_alert_does_not_state_the_outage_as_the_alarms_duration():
    house = add_pulse(pause_between(create_preset_house(), 100, 4000), 4000, 0, "sink").resume()
    assert house.alerts[0]["message"].startswith("Sink was wet. Turn off")


def test_a_brief_tamper_is_not_described_as_an_opening():
    house = create_preset_house("armed_away", {"back_door": {"tamper": {"topic": "cover"}}})
    add_pulse(house, 1000, 5, "cover").at(1100)
    assert house.alerts[0]["message"].startswith("Back door was tampered with.")


@pytest.mark.parametrize("mode", ["armed_away", "armed_night"])
@pytest.mark.parametrize(("name", "advisory_count"), [("Kitchen window", 1), ("Dryer door", 0)])
def test_vibration_on_a_window_is_an_advisory_despite_pets_and_residents(
    mode, name, advisory_count
):
    keys = {"lounge_glass": {"kind": "vibration", "name": name}}
    house = add_pulse(create_preset_house(mode, keys, pets=True), 1000, 5, "lounge_glass").at(HOUR)
    assert not house.alerts
    assert len(get_advisories(house, "below_threshold")) == advisory_count


def test_an_incident_that_closes_on_its_probability_does_not_call_an_active_sensor_clear():
    house = create_quiet_house(mode="away").at(1000, door="on", motion="on", camera="on")
    [(_, advisory)] = get_advisories(house.at(1010, mode="home").at(HOUR), "closed")
    assert advisory["message"].endswith("Motion and Camera are still in alarm.")


@pytest.mark.parametrize("trigger_time", [999, 1001, 1030])
def test_residents_who_flee_smoke_that_triggered_the_panel_are_no_break_in(trigger_time):
    house = create_preset_house("armed_night")
    messages = [(1000, "hall_smoke", "on"), (trigger_time, "panel", "triggered")]
    for message in sorted([*messages, (1035, "hall_motion", "on")]):
        house.send(*message)
    assert get_openings(house.at(1300)) == [(1060, "fire")]


def test_a_floor_that_has_long_been_wet_does_not_explain_a_triggered_panel():
    house = create_preset_house("armed_night").at(100, sink="on")
    house.at(1000, lounge_motion="on", panel="triggered")
    assert get_openings(house.at(1100))[-1] == (1060, "break_in")


def test_a_second_entry_alerts_while_a_pet_keeps_an_acknowledged_incident_open():
    house = add_pulse(create_preset_house("armed_away", pets=True), 1000, 10, "back_door")
    for time in range(1100, 4000, 200):
        add_pulse(house, time, 50, "hall_motion")
        assert house.send_command(time + 60, "ack")["ok"]
    assert house.at(4000, back_door="on").at(4100).alert_log[-1] == (
        4002,
        "intruder",
        "new_evidence",
    )
