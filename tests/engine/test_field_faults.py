"""Faults that users of other products have reported, each as a timeline."""

from itertools import permutations

import pytest

from edged.analysis.explain import what_if
from edged.config.load import parse_home
from tests.support.engine_harness import HOUSE, EngineHarness, create_quiet_house

HOUR = 3600


def test_explain_names_the_quiet_sensor_that_wiped_out_the_result():
    home = parse_home(HOUSE.replace("detects: {fire: 0.5}", "detects: {fire: 0.99999}"))
    alert = what_if(home, {"kitchen": "alarm", "hall": "alarm", "heat": "clear"}).alerts["fire"]
    assert not alert["active"]
    assert "Against it: heat (quiet)" in alert["why"]


def test_an_acknowledged_alert_stays_so_after_a_restart():
    timeline = create_quiet_house().at(10, floor="wet")
    timeline.send_command(20, "ack")
    timeline.restart(100).at(100, retained=True, floor="wet").resume().at(5 * HOUR)
    (alert,) = timeline.alerts
    assert timeline.get_state("leak")["incident"] == alert["incident"]
    assert timeline.get_state("leak")["acknowledged"]


@pytest.mark.parametrize("retained", [False, True])
def test_smoke_that_began_while_down_alerts(retained):
    timeline = create_quiet_house().restart(500).at(500, retained, kitchen="on").resume().at(600)
    assert [(time, alert) for time, alert, _ in timeline.alert_log] == [(500, "fire")]
    assert timeline.alerts[0]["late"]


def test_a_drill_is_marked_and_masks_nothing():
    timeline = create_quiet_house()
    timeline.send_command(10, "drill", alert="leak")
    assert not timeline.get_state("leak")["active"]
    assert timeline.at(11, floor="wet").alert_log == [
        (10, "leak", "drill"),
        (11, "leak", "threshold"),
    ]
    assert timeline.alerts[0]["summary"].startswith("Drill")


def test_nine_hours_of_motion_is_no_fault():
    assert create_quiet_house().at(10, motion="on").at(9 * HOUR).get_health("motion") == "ok"


def test_two_sensors_agree_and_a_third_is_new_evidence_in_the_same_incident():
    timeline = (
        create_quiet_house(mode="away").at(10, door="open").at(20, motion="on").at(30, camera="on")
    )
    assert timeline.alert_log == [(20, "intruder", "threshold"), (30, "intruder", "new_evidence")]
    assert len({alert["incident"] for alert in timeline.alerts}) == 1


def test_a_door_left_open_does_not_disarm_the_house():
    timeline = create_quiet_house(mode="home").at(10, door="open").at(20, mode="away")
    (alert,) = timeline.at(HOUR, motion="on", camera="on").alerts
    assert alert["context"] == {"mode": "away"}


def test_ten_copies_give_what_one_gives():
    once, often = create_quiet_house().at(10, kitchen="on"), create_quiet_house()
    for second in range(10, 20):
        often.at(second, kitchen="on")
    assert often.at(900).published == once.at(900).published


def test_a_smoke_flag_that_never_clears_keeps_reminding_and_is_called_stuck():
    timeline = create_quiet_house().at(10, kitchen="on").at(72 * HOUR)
    assert timeline.get_health("kitchen") == "stuck"
    assert timeline.alert_log[-1][0] > 48 * HOUR
    assert timeline.alerts[-1]["health"]["kitchen"] == "stuck"


def test_a_leak_field_that_turns_null_is_not_dry():
    timeline = create_quiet_house().at(10, floor="wet").at(20, floor="null").at(HOUR)
    assert timeline.get_state("leak")["active"]
    assert timeline.get_health("floor") == "unreadable"


@pytest.mark.parametrize("order", list(permutations(["motion", "camera", "mode"])))
@pytest.mark.parametrize("restarted", [False, True])
def test_retained_alarms_and_a_retained_disarm_raise_nothing_in_any_order(order, restarted):
    timeline = create_quiet_house(mode="away").restart(100) if restarted else EngineHarness()
    for index, topic in enumerate(order):
        timeline.send(100 + index / 100, topic, "home" if topic == "mode" else "on", retained=True)
    assert not timeline.resume().at(900).alerts


def test_an_undecodable_payload_does_not_stop_the_next_alarm():
    timeline = create_quiet_house().at(10, floor=b"\xff\xfe\x80").at(11, floor="wet")
    assert timeline.engine.get_status(11)["sensors"]["floor"]["unreadable"] == 1
    assert timeline.alert_log == [(11, "leak", "threshold")]


def test_open_shut_open_within_a_second_are_three_readings():
    timeline = create_quiet_house()
    before = timeline.engine.revision
    timeline.at(10, door="open").at(10.2, door="closed").at(10.4, door="open")
    assert (timeline.engine.revision - before, timeline.get_reading("door")) == (3, "alarm")


@pytest.mark.parametrize("step", [-5 * HOUR, 5 * HOUR])
def test_a_clock_step_changes_no_posterior_or_timer(step):
    steady, stepped = (create_quiet_house().at(10, kitchen="on").at(30) for _ in range(2))
    stepped.engine.set_wall_offset(step, 30)
    assert stepped.at(2000).alert_log == steady.at(2000).alert_log
    assert stepped.compute_posterior("fire") == steady.compute_posterior("fire")
