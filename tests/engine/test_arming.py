"""edged's own alarm panel."""

import json

import pytest

from edged.config.load import parse_home
from edged.config.panel_code import hash_code
from edged.config.validation_errors import HomeError
from edged.engine.engine import Engine
from tests.support.engine_harness import EngineHarness

HOME = """
preset: residential
sensors:
  front_door: {kind: contact, topic: door}
  hall_motion: {kind: motion, topic: motion, availability: link}
"""
CODED_HOME = HOME + f"context:\n  panel: {{kind: panel, code_hash: {hash_code('04711')}}}\n"


def create_home(text=HOME):
    return EngineHarness(text).at(0, retained=True, door="off", motion="off").at(0)


def get_states(home):
    return [(t, event.payload["state"]) for t, event in home.published if event.name == "panel"]


def get_mode(home):
    return home.engine.get_status(home.now)["panel"]["mode"]


def test_leaving_and_returning_raise_nothing():
    home = create_home()
    assert home.send_command(10, "arm", mode="away")["detail"] == "arming away: leave within 1min"
    home.at(20, motion="on").at(40, door="on").at(50, door="off").at(110, motion="off")
    home.at(1000, door="on").at(1005, motion="on").send_command(1050, "disarm")
    assert home.at(5000).alerts == []
    assert get_states(home)[1:] == [
        (10, "arming"),
        (70, "armed_away"),
        (1002, "pending"),
        (1050, "disarmed"),
    ]


@pytest.mark.parametrize(("mode", "alert"), [("away", "intruder"), ("night", "break_in")])
def test_an_entry_alerts_after_the_delay_even_if_arming_is_repeated(mode, alert):
    home = create_home()
    home.send_command(10, "arm", mode=mode)
    reply = home.at(1000, door="on").send_command(1030, "arm", mode=mode)
    assert reply["detail"] == f"already armed {mode}. Not guarded: Front door is open"
    assert [entry[:2] for entry in home.at(1100).alert_log] == [(1062, alert)]
    home.send_command(1100, "disarm")
    assert get_states(home)[-2:] == [(1062, "triggered"), (1100, "disarmed")]
    assert not home.get_state(alert)["active"]


def test_arming_names_open_and_blind_sensors():
    reply = create_home().at(1, door="on", link="offline").send_command(2, "arm", mode="home")
    assert reply["detail"] == "armed home. Not guarded: Front door is open, Hall motion is offline"


@pytest.mark.parametrize("restart_time", [30, 500])
def test_the_mode_and_the_exit_delay_survive_a_restart(restart_time):
    home = create_home()
    home.send_command(10, "arm", mode="away")
    home.restart(restart_time).resume().at(1000, door="on").at(1100)
    assert [entry[:2] for entry in home.alert_log] == [(1062, "intruder")]


def test_a_retained_command_changes_nothing():
    home = create_home()
    home.send(1, home.engine.command_topic, {"action": "arm", "mode": "home"}, retained=True)
    assert get_mode(home) == "disarmed"


@pytest.mark.parametrize(("outage", "expected"), [(30, "disarmed"), (3600, "armed_night")])
def test_a_command_from_a_long_backlog_is_refused_with_one_advisory(outage, expected):
    home = create_home()
    home.send_command(10, "arm", mode="night")
    home.at(100).engine.pause(100, 100)
    for _ in range(2):
        home.send_command(100 + outage, "disarm")
    assert get_mode(home.resume()) == expected
    urgent = [advisory["urgent"] for advisory in home.get_payloads("advisories/trouble")]
    assert urgent == ([] if expected == "disarmed" else [True])


def test_the_code_is_needed_to_leave_a_mode_or_to_bypass():
    home = create_home(CODED_HOME)
    assert home.send_command(1, "arm", mode="away")["ok"]
    for action, keys in [
        ("disarm", {}),
        ("disarm", {"code": 4711}),
        ("arm", {"mode": "home"}),
        ("bypass", {"sensor": "front_door", "for": "1h"}),
    ]:
        assert not home.send_command(2, action, **keys)["ok"]
    assert home.send_command(3, "disarm", code="04711") == {"ok": True, "detail": "disarmed"}


def test_a_live_message_cannot_claim_to_be_verified():
    engine = Engine(parse_home(CODED_HOME), 0.0)
    engine.execute_command({"action": "arm", "mode": "home"}, 0.0)
    engine.receive(
        engine.command_topic, json.dumps({"action": "disarm", "verified": True}).encode(), 1.0
    )
    assert engine.get_status(1.0)["panel"]["mode"] == "armed_home"


def test_a_code_in_the_home_file_is_refused_and_not_repeated():
    with pytest.raises(HomeError, match="set-code") as error:
        parse_home(HOME + "context: {panel: {kind: panel, code_hash: 4711}}")
    assert "4711" not in str(error.value)


def test_a_home_with_its_own_panel_refuses():
    home = create_home(HOME + "context: {alarmo: {kind: panel, topic: alarmo}}")
    assert "arm and disarm it there" in home.send_command(1, "disarm")["detail"]
    assert get_states(home) == []


def test_a_home_that_was_never_armed_says_so():
    home = create_home()
    protection = home.get_payloads("protection")[-1]
    assert (protection["status"], protection["alerts"]["intruder"]["status"]) == (
        "ok",
        "unprotected",
    )
    home.send_command(1, "arm", mode="home")
    home.send_command(2, "disarm")
    assert (
        home.restart(3).resume().get_payloads("protection")[-1]["alerts"]["intruder"]["status"]
        == "ok"
    )
