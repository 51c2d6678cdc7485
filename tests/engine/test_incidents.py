import pytest

from tests.support.engine_harness import CASES, HOUSE, EngineHarness, create_quiet_house

CONFIRMING = HOUSE.replace("intruder: {threshold: 0.05", "intruder: {confirm: 30s, threshold: 0.05")


@pytest.mark.parametrize(("threshold", "alerts"), [("0.0197", 1), ("0.0198", 0)])
def test_only_a_posterior_at_the_threshold_alerts(threshold, alerts):
    text = (CASES / "homes/smoke.yaml").read_text().replace("0.01}", threshold + "}")
    assert len(EngineHarness(text).send(0, "home/detector", "on").at(600).alerts) == alerts


def test_a_posterior_that_equals_its_threshold_alerts():
    text = "{causes: {a: {prior: 0.3}}, alerts: {a: {threshold: 0.3}}}"
    assert EngineHarness(text).at(0).alert_log == [(0, "a", "threshold")]


def test_the_alert_says_why():
    timeline = create_quiet_house(stove="off").send(5, "kitchen/online", "offline")
    (alert,) = timeline.at(10, heat=70).at(80).alerts
    assert alert["summary"] == (
        "Fire alarm, check now: heat has sounded for 1min. Fire 2% by the model; "
        "hall is quiet; kitchen is offline."
    )
    assert [(e["sensor"], e["state"]) for e in alert["evidence"]] == [
        ("heat", "alarm"),
        ("hall", "clear"),
    ]
    assert alert["unknown"] == ["kitchen"]
    assert alert["health"] == {"kitchen": "offline"}
    assert alert["context"] == {"stove": "off"}
    assert alert["causes"]["fire"] == pytest.approx(alert["posterior"])


def test_the_backstop_adds_up_a_findings_soundings_and_keeps_the_true_posterior():
    timeline = create_quiet_house(stove="on").at(10, kitchen="on").at(50, kitchen="off")
    assert timeline.at(100, kitchen="on").at(200).alert_log == [(120, "fire", "backstop")]
    assert timeline.alerts[0]["posterior"] < 0.001


def test_backstop_never_holds_a_lone_alarm_back():
    timeline = create_quiet_house(HOUSE.replace("backstop: 60s", "backstop: never"), stove="on")
    assert not timeline.at(10, kitchen="on").at(300).alerts


def test_confirm_starts_again_when_the_posterior_drops():
    timeline = create_quiet_house(CONFIRMING, mode="away").at(10, door="open", motion="on")
    assert not timeline.at(39, mode="home").at(600).alerts
    timeline = create_quiet_house(CONFIRMING, mode="away").at(10, door="open", motion="on")
    assert timeline.at(100).alert_log == [(40, "intruder", "threshold")]


def test_reminders_come_until_acknowledged_and_again_a_day_later():
    timeline = create_quiet_house().at(10, floor="wet").at(2000)
    assert [time for time, *_ in timeline.alert_log] == [10, 910, 1810]
    assert timeline.send_command(2000, "ack")["ok"]
    assert timeline.get_state("leak")["acknowledged"]
    assert timeline.at(88_500).alert_log[3:] == [(88_400, "leak", "reminder")]
    assert len({alert["id"] for alert in timeline.alerts}) == 4
    assert len({alert["incident"] for alert in timeline.alerts}) == 1


def test_an_incident_closes_and_the_next_has_a_new_id():
    timeline = create_quiet_house().at(10, floor="wet").at(20, floor="dry")
    assert timeline.at(319).get_state("leak")["active"]
    assert not timeline.at(320).get_state("leak")["active"]
    first, second = timeline.at(400, floor="wet").alerts
    assert first["incident"] != second["incident"]


def test_acknowledged_toast_does_not_hide_the_fire_that_follows():
    timeline = create_quiet_house(stove="on").at(10, kitchen="on").at(80)
    timeline.send_command(80, "ack")
    timeline.at(90, kitchen="off").at(120, kitchen="on")
    assert timeline.alert_log == [(70, "fire", "backstop"), (120, "fire", "new_evidence")]
    assert not timeline.get_state("fire")["acknowledged"]


def test_reaching_the_threshold_is_new_evidence_after_a_backstop():
    timeline = create_quiet_house().at(10, kitchen="on").at(600)
    assert [reason for *_, reason in timeline.alert_log] == ["backstop", "threshold"]


def test_silence_is_short_with_a_backstop_and_what_it_held_comes_after():
    timeline = create_quiet_house(stove="on").at(10, kitchen="on").at(80)
    assert "10min" in timeline.send_command(80, "silence", **{"for": "2h"})["detail"]
    timeline.at(90, kitchen="off").at(95, kitchen="on")
    assert timeline.at(700).alert_log == [(70, "fire", "backstop"), (680, "fire", "new_evidence")]


def test_a_further_sensor_breaks_through_silence():
    timeline = create_quiet_house(stove="on").at(10, kitchen="on").at(80)
    timeline.send_command(80, "silence", **{"for": "5min"})
    timeline.at(90, kitchen="off").at(95, kitchen="on").at(100, hall="on")
    assert timeline.alert_log == [(70, "fire", "backstop"), (100, "fire", "new_evidence")]


def test_resolve_ends_findings_until_the_next_message():
    timeline = create_quiet_house().at(10, floor="wet")
    assert timeline.send_command(20, "resolve")["ok"]
    assert not timeline.at(5000).get_state("leak")["active"]
    assert [time for time, *_ in timeline.at(5001, floor="wet").alert_log] == [10, 5001]


def test_resolve_is_refused_while_smoke_sounds_unless_the_detector_is_gone():
    timeline = create_quiet_house().at(10, kitchen="on").at(80)
    assert "still sounding" in timeline.send_command(80, "resolve")["detail"]
    assert timeline.send(90, "kitchen/online", "offline").get_state("fire")["active"]
    assert timeline.send_command(100, "resolve")["ok"]
    assert not timeline.get_state("fire")["active"]


def test_labels_cover_the_latest_incident_or_a_stated_time():
    timeline = create_quiet_house().at(10, floor="wet").at(50, floor="dry").at(1000)
    timeline.send_command(1000, "label", alert="leak", real=False)
    timeline.send_command(1000, "label", cause="cooking", start="1970-01-01T00:10:00Z")
    assert timeline.take_labels() == [(10, 50, "not leak"), (600, 1000, "cooking")]


@pytest.mark.parametrize(
    ("payload", "why"),
    [
        ({"action": "akc"}, "did you mean 'ack'"),
        ({"action": "drill", "alert": "fier"}, "did you mean 'fire'"),
        ({"action": "ack", "alert": "fire"}, "no open incident"),
        ({"action": "ack", "alert": "leak", "incident": "older"}, "is over"),
        ({"action": "silence", "alert": "leak"}, "how long"),
        ({"action": "silence", "alert": "leak", "for": -5}, "not a duration"),
        ("ack", "not JSON"),
        ([1], "JSON object"),
    ],
)
def test_a_bad_command_is_answered_with_why(payload, why):
    timeline = create_quiet_house().at(10, floor="wet").send(20, "edged/home/command", payload)
    (reply,) = timeline.get_payloads("reply")
    assert not reply["ok"]
    assert why in reply["detail"]


def test_a_retained_command_is_refused():
    timeline = create_quiet_house().at(10, floor="wet")
    timeline.send(20, "edged/home/command", {"action": "ack"}, retained=True)
    assert not timeline.get_state("leak")["acknowledged"]
    assert "retained" in timeline.get_payloads("reply")[0]["detail"]


def test_impossible_evidence_is_reported_and_closes_nothing():
    timeline = EngineHarness("""
        causes: {a: {prior: 0.1}}
        sensors:
          one: {topic: one, detects: {a: 1}, responds_within: 0s}
          two: {topic: two, detects: {a: 1}, responds_within: 0s}
        alerts: {a: {threshold: 0.5}}
    """).at(0, one="on")
    assert timeline.at(1, two="off").at(2000).get_state("a")["active"]
    assert timeline.get_state("a")["posterior"] == 1
    assert "impossible" in timeline.engine.take_events()[0].event


def test_state_is_sent_when_the_odds_move_by_a_twentieth():
    timeline = create_quiet_house().at(10, kitchen="on").at(600)
    odds = [
        state["posterior"] / (1 - state["posterior"])
        for state in timeline.get_payloads("state/fire")
    ]
    assert odds[-1] == pytest.approx(1 / (1 / timeline.compute_posterior("fire") - 1), rel=0.06)
    assert 20 < len(odds) < 200


def test_a_negligible_posterior_is_sent_again_only_once_it_has_settled():
    timeline = create_quiet_house().at(10, motion="on").at(200)
    assert len(timeline.get_payloads("state/intruder")) == 3
    assert timeline.get_state("intruder")["posterior"] == timeline.compute_posterior("intruder")


def test_an_event_that_only_just_outlasts_false_alarms_still_opens_on_time():
    timeline = EngineHarness("""
        causes: {a: {prior: 1e-12, lasts: 30s}}
        sensors: {s: {topic: s, detects: {a: 1}, false_alarm: {prior: 0.1, lasts: 20s}}}
        alerts: {a: {threshold: 0.5}}
    """)
    assert timeline.at(0, s="on").at(2000).alert_log == [
        (1520, "a", "threshold")
    ]  # 60 s * ln(1e11)


def test_a_quiet_house_has_nothing_to_wake_for_or_to_save():
    timeline = create_quiet_house().at(10, motion="on").at(20, motion="off").at(100_000)
    assert timeline.engine.wake_at == float("inf")
    assert timeline.engine.receive("heat", b"21.5", 200_000) == []
    assert timeline.engine.take_changes().records == {}


def test_a_floor_that_is_wet_anew_is_new_evidence_in_an_acknowledged_incident():
    sink = "  sink: {kind: water, topic: sink, detects: {leak: 0.1}}\nalerts:"
    timeline = create_quiet_house(HOUSE.replace("alerts:", sink))
    timeline.at(10, floor="wet", sink="wet").send_command(20, "ack")
    timeline.at(30, sink="dry").at(40, sink="wet").at(50, sink="dry").at(5000, sink="wet")
    assert timeline.alert_log[2:] == [(5000, "leak", "new_evidence")]


def test_resolving_a_burglary_keeps_what_was_tracked_of_the_cat():
    timeline = create_quiet_house(HOUSE.replace("cat: {every: 2h}", "cat: {every: 2h, memory: 1d}"))
    component, _ = timeline.engine.state.alerts["intruder"]
    timeline.at(0, mode="away").at(100, door="open", camera="on").at(130)
    tracked = component.previous
    assert timeline.send_command(130, "resolve")["ok"]
    assert tracked
    assert component.previous == tracked


def test_distant_timers_do_not_pile_up():
    timeline = create_quiet_house(HOUSE.replace("topic: door", "topic: door, stale_after: 1y"))
    for time in range(400, 1_000_000, 400):
        timeline.at(time, door="open").at(time + 1, door="closed")
    assert len(timeline.engine.state.scheduler._heap) < 1000
    assert timeline.at(40_000_000).get_health("door") == "stale"
