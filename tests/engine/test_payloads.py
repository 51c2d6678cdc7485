import json

import pytest

from tests.support.engine_harness import CASES, EngineHarness

PAYLOADS = [json.loads(line) for line in (CASES / "payloads.jsonl").read_text().splitlines()]


def create_sensor_harness(**keys):
    return EngineHarness(json.dumps({"sensors": {"s": {"topic": "s", **keys}}}))


def get_sensor_status(timeline):
    return timeline.at(timeline.now).engine.get_status(timeline.now)["sensors"]["s"]


@pytest.mark.parametrize("case", PAYLOADS, ids=lambda case: case["id"])
def test_what_real_devices_send(case):
    if case["id"].startswith("avail-"):
        timeline = create_sensor_harness(availability=case["subscribe"]).at(0, s="off")
        if case["expect"] == "online":
            timeline.send(1, case["topic"], "offline")
    else:
        keys = {key: case[key] for key in ("field", "where", "alarm_when", "above")}
        timeline = create_sensor_harness(topic=case["subscribe"], **keys)
    sensor = get_sensor_status(timeline.send(2, case["topic"], case["payload"], case["retain"]))
    assert (sensor["reading"], sensor["status"]) == {
        "alarm": ("alarm", "ok"),
        "clear": ("clear", "ok"),
        "ignored": ("unknown", "unknown"),
        "invalid": ("unknown", "unreadable"),
        "online": ("clear", "ok"),
        "offline": ("clear" if case["id"].startswith("avail-") else "unknown", "offline"),
    }[case["expect"]]


@pytest.mark.parametrize(
    "payload", ["", "null", "unknown", "NaN", "{}", '{"v": null}', '{"v": NaN}', "{", b"\xff\0"]
)
@pytest.mark.parametrize("keys", [{}, {"alarm_when": [1]}, {"above": 0}])
def test_no_value_is_never_a_clear(payload, keys):
    timeline = create_sensor_harness(field="v", **keys).at(0, s={"v": 1}).at(1, s=payload)
    assert timeline.get_reading("s") == "alarm"


@pytest.mark.parametrize(
    ("keys", "payload", "reading"),
    [
        ({"alarm_when": [1]}, "1.0", "alarm"),
        ({"alarm_when": ["1.0"]}, '"1"', "alarm"),
        ({"alarm_when": ["Fire"]}, " fIRE\n", "alarm"),
        ({"clear_when": ["ok"]}, "anything", "alarm"),
        ({"alarm_when": ["a"], "clear_when": ["b"]}, "c", "unknown"),
        ({"below": 3}, "2.9", "alarm"),
        ({"below": 3}, "3", "clear"),
        ({"above": 30, "below": 3}, "10", "clear"),
        ({"above": 3, "below": 30}, "10", "alarm"),
        ({"above": 3}, "inf", "unknown"),
        ({"states": ["a", "b", "c"], "cuts": [10, 20]}, "10", "a"),
        ({"states": ["a", "b", "c"], "cuts": [10, 20]}, "20.1", "c"),
        ({"format": "text", "field": "@ == 'unknown'"}, "unknown", "alarm"),
    ],
)
def test_reading_keys(keys, payload, reading):
    assert create_sensor_harness(**keys).at(0, s=payload).get_reading("s") == reading


def test_a_rise_must_be_quick_enough():
    timeline = create_sensor_harness(rise={"by": 8, "within": "1min"})
    assert timeline.at(0, s=20).at(50, s=25).at(100, s=30).get_reading("s") == "clear"
    assert timeline.at(105, s=33).get_reading("s") == "clear"
    assert timeline.at(108, s=33.5).get_reading("s") == "alarm"
    assert timeline.at(300, s=34).get_reading("s") == "clear"


def test_each_message_renews_clears_after_and_a_retained_one_is_dropped():
    timeline = create_sensor_harness(clears_after="30s").at(0, retained=True, s="on").at(5)
    assert timeline.get_reading("s") == "unknown"
    assert timeline.at(10, s="on").at(30, s="on").at(59).get_reading("s") == "alarm"
    assert timeline.at(60).get_reading("s") == "clear"


def test_a_sensor_goes_stale_and_comes_back():
    timeline = create_sensor_harness(stale_after="1h").at(0, s="off").at(3000, s="off")
    assert timeline.at(6599).get_health("s") == "ok"
    assert timeline.at(6600).get_health("s") == "stale"
    assert timeline.at(7000, s="off").get_health("s") == "ok"


def test_a_dead_bridge_outranks_its_devices_retained_online():
    timeline = create_sensor_harness(availability=["device", "bridge"]).at(0, s="off")
    assert timeline.at(1, bridge="offline", device="online").get_health("s") == "offline"
    assert timeline.at(2, bridge="online").get_health("s") == "ok"


def test_overlapping_filters_read_a_message_once():
    timeline = create_sensor_harness(topic=["a/+", "a/#", "a/b"]).send(0, "a/b", "on")
    assert get_sensor_status(timeline)["messages"] == 1


@pytest.mark.parametrize("payload", ["[" * 100_000, '{"v": 1, "x": "' + "x" * 300_000 + '"}'])
def test_payloads_past_a_limit_are_refused(payload):
    assert (
        get_sensor_status(create_sensor_harness(field="v").at(0, s=payload))["status"]
        == "unreadable"
    )


def test_bad_payloads_are_all_counted_and_logged_once_a_minute():
    timeline = create_sensor_harness()
    for tenth in range(1000):
        timeline.at(tenth / 10, s="what?")
    assert get_sensor_status(timeline)["unreadable"] == 1000
    assert [notice.fields["count"] for notice in timeline.engine.take_events()] == [1, 601]


TESTED = """
causes: {fire: {prior: 0.5}}
sensors:
  s: {kind: smoke, topic: s, field: smoke, where: 'id == `1` && test != `true`', detects: {fire: 1}}
alerts: {fire: {threshold: 0.9, backstop: 60s}}
"""


def test_a_self_test_raises_nothing():
    timeline = EngineHarness(TESTED).at(0, s={"id": 1, "smoke": True, "test": True})
    assert not timeline.at(20, s={"id": 1, "smoke": False, "test": True}).at(999).alerts


def test_a_stuck_test_flag_does_not_hide_a_fire():
    timeline = EngineHarness(TESTED).at(0, s={"id": 2, "smoke": True, "test": True})
    timeline.at(100, s={"id": 1, "smoke": True, "test": True}).restart(110).resume()
    assert timeline.at(200).alert_log == [(160, "fire", "threshold")]
    assert timeline.at(300, s={"id": 1, "smoke": False, "test": True}).get_reading("s") == "clear"


def test_a_self_test_of_a_sender_that_never_clears_raises_nothing():
    timeline = EngineHarness(TESTED.replace("field: smoke", "field: smoke, clears_after: 2min"))
    assert not timeline.at(0, s={"id": 1, "smoke": True, "test": True}).at(999).alerts
