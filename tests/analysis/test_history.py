import json

import pytest

from edged import InputError, Message, load_home, read_history, replay
from edged.cli.main import main
from tests.support.engine_harness import CASES

NOON = 1_799_064_000.0  # 2027-01-04T12:00:00Z
LINE = {"tst": "2027-01-04T12:00:00Z", "topic": "a", "payload": "on", "retain": 0}


def write_and_read_history(tmp_path, *lines, end="\n", encoding="utf-8"):
    path = tmp_path / "history.jsonl"
    text = end.join(line if isinstance(line, str) else json.dumps(LINE | line) for line in lines)
    path.write_bytes(text.encode(encoding))
    return list(read_history(path))


@pytest.mark.parametrize(
    "timestamp",
    [
        "2027-01-04T12:00:00.000000Z+0000",
        "2027-01-04T13:00:00.000000Z+0100",
        "2027-01-04T07:00:00.000000-0500",
        "2027-01-04 12:00:00+00:00",
        NOON,
    ],
)
def test_mosquitto_timestamp_formats(tmp_path, timestamp):
    assert write_and_read_history(tmp_path, {"tst": timestamp}) == [
        Message(NOON, "a", b"on", False)
    ]


@pytest.mark.parametrize(("written", "payload"), [(None, b""), ({"a": 1}, b'{"a":1}'), (0, b"0")])
def test_non_string_payloads(tmp_path, written, payload):
    assert write_and_read_history(tmp_path, {"payload": written})[0].payload == payload


@pytest.mark.parametrize("end", ["\r\n", "\r", "\n \n"])
def test_line_endings_and_byte_order_mark(tmp_path, end):
    assert write_and_read_history(
        tmp_path, {}, {}, end=end, encoding="utf-8-sig"
    ) == write_and_read_history(tmp_path, {}, {})


def test_small_backward_time_step_is_clamped(tmp_path):
    assert [
        message.time for message in write_and_read_history(tmp_path, {}, {"tst": NOON - 2})
    ] == [NOON, NOON]


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ('{"tst": "2027', "not JSON"),
        ('{"topic": "a", "payload": 1}', "'tst' is missing"),
        ("[1]", "one JSON object"),
        ({"tst": "04/01/2027"}, "ISO 8601"),
        ({"tst": NOON * 1000}, "seconds since 1970"),
        ({"tst": NOON - 3600}, "oldest first"),
    ],
)
def test_invalid_line_error_gives_line_number(tmp_path, line, expected_error):
    with pytest.raises(InputError, match=f"history.jsonl:2: .*{expected_error}"):
        write_and_read_history(tmp_path, {}, line)


def test_replay_stops_at_until():
    home, history = load_home(CASES / "homes/maple.yaml"), CASES / "histories/pan_fire.jsonl"
    for until, alerts in (("2027-01-04T12:10:44Z", 0), ("2027-01-04T12:10:45Z", 1)):
        published = replay(home, read_history(history), until)
        assert sum("/alerts/" in publication.topic for publication in published) == alerts


def test_replay_warns_if_no_sensor_has_reading(capsys):
    main(["replay", str(CASES / "homes/smoke.yaml"), str(CASES / "histories/burglar.jsonl")])
    assert "No sensor got a reading" in capsys.readouterr().out


@pytest.mark.parametrize("command", [["replay"], ["explain", "--history"]])
def test_history_that_ends_in_resolve_has_readings(capsys, tmp_path, command):
    messages = [
        ("00:00", "shellies/flood-sink/sensor/flood", "true"),
        ("05:00", "edged/maple/command", '{"action": "resolve", "alert": "burst_pipe"}'),
    ]
    lines = (
        json.dumps({"tst": f"2027-01-04T12:{time}Z", "topic": topic, "payload": payload})
        for time, topic, payload in messages
    )
    (history := tmp_path / "history.jsonl").write_text("\n".join(lines))
    assert main([command[0], str(CASES / "homes/maple.yaml"), *command[1:], str(history)]) == 0
    assert "No sensor got" not in "".join(capsys.readouterr())


def test_replay_prints_alerts_and_closures(capsys):
    files = (str(CASES / name) for name in ("homes/maple.yaml", "histories/burglar.jsonl"))
    assert main(["replay", *files, "--until", "2027-01-04T13:00Z"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "call the police" in lines[1] and lines[2].startswith("    Intruder 19%: back_door")
    assert [line for line in lines if not line.startswith(" ")] == [
        "2027-01-04T12:10:40Z  intruder (threshold): "
        "Intruder: Back door, Lounge motion and Camera person",
        "2027-01-04T12:15:00Z  intruder closed: Intruder alert over",
        "Incidents: 1. Alerts: 1. Advisories: 1.",
    ]
