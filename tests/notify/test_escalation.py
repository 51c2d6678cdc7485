"""Who is told and which action runs, as timelines."""

import random

import pytest

from edged.analysis.replay_driver import TimedEvent
from edged.engine.home_state import Problem
from edged.engine.response_events import ActionFinished, ActionRequested, NotificationRequested
from tests.support import engine_harness
from tests.support.engine_harness import EngineHarness

HOUSE = engine_harness.HOUSE.replace("backstop: 60s", "backstop: 0s")
RESPONSES = """
recipients:
  owner: {url: "json://127.0.0.1/owner"}
  neighbour: {url: "json://127.0.0.1/neighbour", alerts: [fire, leak], after: 3min}
actions:
  close_valve:
    {alerts: [leak], after: 60s, topic: valve/set, payload: '{"state":"OFF"}',
     verify: {topic: valve, field: state, equals: "OFF", within: 30s}}
  siren: {alerts: [fire, leak], topic: siren/set, payload: "ON", on_close: "OFF"}
"""
PANEL_HOME = """
preset: residential
context: {panel: {kind: panel, topic: panel}}
sensors: {glass: {kind: glass, topic: glass, hold: 5s}}
alerts: {intruder: {severity: critical}}
recipients:
  owner: {url: "json://127.0.0.1/owner"}
  neighbour: {url: "json://127.0.0.1/neighbour", after: 2h}
"""


class ResponseHarness(EngineHarness):
    def __init__(self, text=HOUSE + RESPONSES):
        super().__init__(text)
        self.events = []

    def _record(self, published):
        super()._record(published)
        self.events += self.engine.take_events()

    def select_events(self, event_class):
        return [event for event in self.events if isinstance(event, event_class)]

    def get_notifications(self, recipient):
        return [e for e in self.select_events(NotificationRequested) if e.recipient == recipient]

    def get_kinds(self, recipient):
        notifications = self.get_notifications(recipient)
        return [event.kind for event in notifications if event.kind != "advisory"]

    def get_commands(self, action):
        return [e.is_closing for e in self.select_events(ActionRequested) if e.action == action]

    def get_outcomes(self):
        return [event.outcome for event in self.select_events(ActionFinished)]

    def set_problem(self, time, key, problem):
        self.at(time).engine.set_problem(key, problem, time)
        return self


def start_fire(text=HOUSE + RESPONSES):
    return ResponseHarness(text).at(10, kitchen="on", hall="on")


def start_leak():
    return ResponseHarness().at(10, floor="on")


def test_an_unacknowledged_incident_escalates_after_the_delay():
    harness = start_fire().at(189)
    assert (harness.get_kinds("owner")[0], harness.get_kinds("neighbour")) == ("alert", [])
    (escalation,) = harness.at(191).get_notifications("neighbour")
    assert (escalation.kind, escalation.unix_time) == ("escalation", 190)
    assert escalation.urgency == "critical"
    assert escalation.message.endswith("Nobody has acknowledged this for 3 minutes.")


@pytest.mark.parametrize("keys", [{"action": "ack"}, {"action": "silence", "for": "10min"}])
def test_a_response_stops_the_escalation(keys):
    harness = start_fire()
    harness.send_command(100, **keys)
    assert harness.at(600).get_kinds("neighbour") == []


def test_everyone_who_was_told_learns_who_acknowledged_and_gets_the_all_clear():
    harness = start_fire()
    harness.send_command(200, "ack", by="Sam")
    harness.send_command(201, "ack", by="Sam")
    harness.at(210, kitchen="off", hall="off").at(2000)
    assert harness.get_kinds("neighbour") == ["escalation", "acknowledged", "closed"]
    assert harness.get_kinds("owner")[-2:] == ["acknowledged", "closed"]
    assert harness.get_notifications("neighbour")[1].message == "Acknowledged by Sam."


def test_new_evidence_after_an_acknowledgement_restarts_the_escalation():
    harness = start_fire()
    harness.send_command(20, "ack")
    (escalation,) = harness.at(400, heat=80).at(600).get_notifications("neighbour")
    assert escalation.unix_time == 580


def test_only_a_critical_incident_escalates_after_it_has_closed():
    text = HOUSE + RESPONSES.replace("3min", "30min")
    fire = start_fire(text).at(20, kitchen="off", hall="off").at(2000)
    assert "Neighbour will still be told" in fire.get_notifications("owner")[-1].message
    assert "The fire alert ended" in fire.get_notifications("neighbour")[0].message
    leak = ResponseHarness(text).at(10, floor="on").at(20, floor="off").at(2000)
    assert (leak.get_kinds("owner"), leak.get_kinds("neighbour")) == (["alert", "closed"], [])


def test_a_closed_incident_can_still_be_acknowledged():
    harness = start_fire(HOUSE + RESPONSES.replace("3min", "30min"))
    harness.at(20, kitchen="off", hall="off").at(1000)
    assert harness.send_command(1000, "ack")["ok"]
    assert harness.at(4000).get_kinds("neighbour") == []


@pytest.mark.parametrize("disarmed_at", [160.5, 5000])
def test_a_disarm_acknowledges_an_intrusion_whether_open_or_closed(disarmed_at):
    harness = ResponseHarness(PANEL_HOME).at(0, retained=True, panel="armed_away", glass="off")
    harness.at(100, glass="on").at(101, glass="off").at(disarmed_at)
    assert ("closed" in harness.get_kinds("owner")) == (disarmed_at == 5000)
    harness.at(disarmed_at, panel="disarmed").at(9000)
    assert "acknowledged" in harness.get_kinds("owner")
    assert harness.get_kinds("neighbour") == []


def test_a_drill_escalates_and_runs_no_action():
    harness = ResponseHarness()
    harness.send_command(10, "drill", alert="fire")
    harness.at(200)
    assert harness.send_command(200, "ack", by="Sam")["ok"]
    assert harness.get_kinds("neighbour") == ["escalation", "acknowledged"]
    notifications = harness.select_events(NotificationRequested)
    assert all(event.is_drill and "Drill" in event.title for event in notifications)
    assert harness.select_events(ActionRequested) == []


def test_acknowledging_a_drill_leaves_a_real_incident_escalating():
    harness = start_fire()
    harness.send_command(20, "drill", alert="fire")
    harness.send_command(30, "ack", incident=harness.alerts[-1]["incident"])
    (escalation,) = harness.at(300).get_notifications("neighbour")
    assert not escalation.is_drill


def test_an_alert_on_safety_sensors_is_critical_by_default():
    harness = start_fire(HOUSE.replace(", severity: critical", "") + RESPONSES)
    assert harness.get_notifications("owner")[0].urgency == "critical"
    assert start_leak().get_notifications("owner")[0].urgency == "high"


def test_the_same_text_is_not_sent_again_when_the_threshold_follows_the_backstop():
    text = HOUSE.replace(
        "leak: {threshold: 0.05", "leak: {message: Wet, backstop: 0s, threshold: 0.5"
    )
    text = text.replace("{every: 10y}}\n  door", "{every: 1y, lasts: 10s}}\n  door")
    harness = ResponseHarness(text + RESPONSES).at(10, floor="on").at(150)
    assert [reason for _, _, reason in harness.alert_log] == ["backstop", "threshold"]
    assert harness.get_kinds("owner") == ["alert"]


def test_an_advisory_is_quiet_and_is_not_escalated():
    harness = ResponseHarness().set_problem(5, "disk", Problem("Disk full", "Free it.")).at(100)
    assert [(e.title, e.urgency) for e in harness.get_notifications("owner")] == [
        ("Disk full", "low")
    ]
    assert harness.get_notifications("neighbour") == []
    trouble, restored = harness.set_problem(100, "disk", None).at(500).get_notifications("owner")
    assert trouble.subject == restored.subject


def test_a_failing_recipient_is_told_to_the_others():
    harness = ResponseHarness().set_problem(5, "recipient/owner", Problem("Cannot notify", ""))
    assert harness.at(100).get_notifications("owner") == []
    harness.set_problem(100, "recipient/owner", None).at(500)
    titles = [event.title for event in harness.get_notifications("neighbour")]
    assert titles == ["Cannot notify", "Resolved: Cannot notify"]


def test_an_action_runs_once_after_its_delay_despite_an_acknowledgement():
    harness = start_leak()
    harness.send_command(20, "ack")
    assert harness.at(69).get_commands("close_valve") == []
    harness.at(75, valve={"state": "OFF"}).at(5000)
    assert (harness.get_commands("close_valve"), harness.get_outcomes()) == ([False], ["verified"])


@pytest.mark.parametrize("keys", [{"action": "resolve"}, {"action": "label", "real": False}])
def test_resolve_or_a_false_label_cancels_an_action(keys):
    harness = start_leak()
    assert harness.send_command(20, alert="leak", **keys)["ok"]
    assert harness.at(500).get_commands("close_valve") == []
    assert (harness.get_outcomes(), harness.get_kinds("neighbour")) == (["cancelled"], [])


def test_a_false_label_is_told_even_after_an_acknowledgement():
    harness = start_leak()
    harness.send_command(20, "ack", alert="leak")
    harness.send_command(30, "label", alert="leak", real=False, by="Sam")
    assert harness.get_notifications("owner")[-1].message == "Marked false by Sam."


def test_a_failed_verification_is_urgent_trouble_until_the_device_confirms():
    harness = start_leak().at(75, valve={"state": "ON"}).at(76, valve="not JSON")
    harness.at(80, retained=True, valve={"state": "OFF"}).at(101)
    trouble = harness.get_notifications("owner")[-1]
    assert (trouble.title, trouble.urgency) == ("Close valve: not confirmed", "high")
    harness.restart(150).resume().at(200, valve={"state": "OFF"}).at(600)
    assert harness.get_outcomes() == ["failed", "verified"]
    assert harness.get_notifications("owner")[-1].title == "Resolved: Close valve: not confirmed"


def test_a_shared_siren_ends_with_the_last_incident():
    harness = start_fire().at(20, floor="on").at(30, kitchen="off", hall="off").at(2000)
    assert harness.get_commands("siren") == [False, False]
    assert harness.at(2000, floor="off").at(4000).get_commands("siren") == [False, False, True]


def test_an_acknowledgement_in_the_backlog_prevents_an_overdue_escalation():
    harness = start_fire().at(20).restart(500).at(500)
    harness.send_command(501, "ack")
    assert harness.resume().at(600).get_kinds("neighbour") == []


def test_an_escalation_needs_no_broker():
    harness = start_fire().at(20).restart(100).at(200)
    assert harness.get_kinds("neighbour") == ["escalation"]


def test_a_flapping_connection_holds_back_an_escalation_only_briefly():
    harness = start_fire()
    for time in range(20, 210, 2):
        harness.engine.pause(time)
        harness._record([TimedEvent(time, event) for event in harness.engine.advance(time)])
    assert harness.get_kinds("neighbour") == ["escalation"]


@pytest.mark.parametrize("seed", range(20))
def test_restarts_neither_repeat_nor_forget(seed):
    harness = start_leak()
    for time in sorted(random.Random(seed).sample(range(11, 400), 6)):
        if seed % 2:
            harness.at(time)
        harness.restart(time).resume()
    harness.at(400, floor="off").at(2000)
    assert harness.get_kinds("owner") == ["alert", "closed"]
    assert harness.get_kinds("neighbour") == ["escalation", "closed"]
    assert harness.get_commands("close_valve") == [False]
    assert harness.get_commands("siren") == [False, True]
    identifiers = [event.id for event in harness.select_events(NotificationRequested)]
    assert len(set(identifiers)) == len(identifiers)


def test_a_reload_may_remove_recipients_and_actions_during_an_incident():
    text = HOUSE + "recipients: {other: {url: 'json://127.0.0.1/other'}}"
    harness = start_leak().at(20).restart(30, text).resume().at(40, floor="off").at(2000)
    assert harness.get_kinds("other") == ["escalation", "closed"]
    assert harness.get_commands("close_valve") == []
