"""Old messages, retained copies and backlogs in a preset home."""

import pytest

from tests.support.preset_house import build_preset_text, create_preset_house, get_openings

TIMED = {
    name: {"field": "not_null(v, @)", "time_field": "t"}
    for name in ("hall_smoke", "sink", "back_door")
}


def create_timed_house(mode="disarmed"):
    house = create_preset_house(mode, TIMED)
    return house.at(1, **{name: {"v": "off", "t": 5001} for name in TIMED})


def get_late_alerts(house):
    return sorted({alert["alert"] for alert in house.alerts if alert["late"]})


def test_a_whole_emergency_within_an_outage_alerts_as_late():
    house = create_preset_house().restart(400).at(400, panel="armed_away")
    house.at(400, hall_smoke="on", sink="on").at(400, hall_smoke="off", sink="off")
    house.at(400, back_door="on", hall_motion="on", lounge_motion="on", panel="triggered")
    assert get_late_alerts(house.resume()) == ["fire", "intruder", "leak"]


def test_toast_within_a_short_outage_raises_nothing():
    house = create_preset_house().at(100, hall_motion="on").restart(130)
    assert (
        not house.at(130, kitchen_smoke="on").at(130, kitchen_smoke="off").resume().at(900).alerts
    )


@pytest.mark.parametrize(("duration", "alerts"), [(20, []), (70, ["fire"])])
def test_a_backlog_with_times_counts_the_real_duration(duration, alerts):
    house = create_timed_house().restart(3000).at(3000, hall_smoke={"v": "on", "t": 6000})
    house.at(3000, hall_smoke={"v": "off", "t": 6000 + duration})
    assert get_late_alerts(house.resume().at(4000)) == alerts


@pytest.mark.parametrize(("duration", "alerts"), [(0.5, []), (5, ["intruder"])])
def test_a_backlog_with_times_tells_a_bounce_from_an_opening(duration, alerts):
    house = create_timed_house("armed_away").restart(3000)
    house.at(3000, back_door={"v": "on", "t": 6000})
    house.at(3000, back_door={"v": "off", "t": 6000 + duration})
    assert get_late_alerts(house.resume().at(4000)) == alerts


@pytest.mark.parametrize(("states", "alerts"), [([], []), (["triggered"], ["intruder"])])
def test_a_disarm_in_a_backlog_cancels_a_trip_unless_the_panel_triggered_first(states, alerts):
    house = create_preset_house("armed_away").restart(3000)
    house.at(3000, front_door="on", panel="pending", hall_motion="on").at(3000, front_door="off")
    for state in (*states, "disarmed"):
        house.at(3000, panel=state)
    assert get_late_alerts(house.resume().at(4000)) == alerts


def test_a_burglar_may_use_the_door_that_the_owner_left_by_in_the_same_backlog():
    house = create_preset_house().restart(3000).at(3000, panel="arming", front_door="on")
    house.at(3000, front_door="off", panel="armed_away").at(3000, front_door="on")
    assert get_late_alerts(house.at(3000, front_door="off").resume()) == ["intruder"]


@pytest.mark.parametrize(("is_disarmed", "openings"), [(True, []), (False, [(3060, "intruder")])])
def test_an_owner_who_is_walking_in_as_an_outage_ends_keeps_the_entry_delay(is_disarmed, openings):
    house = create_preset_house("armed_away").restart(3000)
    house.at(3000, front_door="on", panel="pending", hall_motion="on").resume()
    house.at(3020, panel="disarmed" if is_disarmed else "pending")
    assert get_openings(house.at(3500)) == openings


def test_a_waiting_disarm_is_read_before_an_overdue_entry_delay_even_behind_a_trip():
    house = create_preset_house("armed_away").at(100, front_door="on").at(110).restart(300)
    assert not house.at(300, hall_motion="on", panel="disarmed").resume().at(900).alerts


def test_a_detector_reaches_its_backstop_while_the_broker_is_away():
    house = create_preset_house().at(10, kitchen_smoke="on").at(20)
    house.engine.pause(20)
    assert get_openings(house.at(500)) == [(70, "fire")]


def test_an_alert_that_is_due_as_the_broker_goes_waits_only_seconds():
    house = create_preset_house().at(10, kitchen_smoke="on").at(69)
    house.engine.pause(69)
    assert get_openings(house.at(500)) == [(74, "fire")]


def test_a_connection_that_keeps_failing_defers_an_alert_for_ten_seconds_at_most():
    house = create_preset_house().at(10, kitchen_smoke="on")
    for time in range(60, 100):
        house.at(time).engine.pause(time)
    assert get_openings(house) == [(80, "fire")]


def test_a_retained_clear_does_not_cancel_a_live_alarm_before_its_alert():
    house = create_preset_house().at(10, sink="on").restart(30)
    assert get_openings(house.at(30, True, sink="off").resume().at(200)) == [(100, "leak")]


def test_a_retained_clear_with_a_newer_time_is_believed():
    house = create_timed_house().at(10, sink={"v": "on", "t": 5010}).restart(30)
    assert not house.at(30, True, sink={"v": "off", "t": 5020}).resume().at(200).alerts


def test_a_door_that_is_retained_as_open_after_an_armed_outage_counts():
    house = create_preset_house("armed_away").restart(3000).at(3000, True, back_door="on")
    assert get_late_alerts(house.resume()) == ["intruder"]
    house = create_preset_house().restart(3000).at(3000, True, back_door="on", panel="armed_away")
    assert not house.resume().at(4000).alerts


def test_a_resent_alarm_is_dropped_even_after_a_restart():
    house = create_timed_house().at(10, hall_smoke={"v": "on", "t": 5010})
    house.at(20, hall_smoke={"v": "off", "t": 5020}).restart(25).resume()
    assert not house.at(30, hall_smoke={"v": "on", "t": 5010}).at(900).alerts


@pytest.mark.parametrize("time", [3, 5001, "1970-01-01T00:00:03", "soon", None, [1], 1e400])
def test_a_live_alarm_counts_whatever_its_clock_says(time):
    house = create_timed_house().at(10, hall_smoke={"v": "on", "t": time})
    assert get_openings(house.at(100)) == [(70, "fire")]


def test_renaming_a_sounding_sensor_keeps_its_incident_open():
    house = create_preset_house().at(10, boiler_co="on")
    renamed = build_preset_text().replace('"boiler_co": {', '"cellar_co": {')
    assert house.restart(20, renamed).resume().at(800).get_state("carbon_monoxide")["active"]
    assert len(house.alerts) == 1
