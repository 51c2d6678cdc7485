"""Passes randomly mutated inputs to each parser, which may raise only InputError."""

import json
import re
from contextlib import suppress
from itertools import islice

from edged import InputError, parse_home, read_history, replay, what_if
from tests.support.engine_harness import CASES, HOUSE, EngineHarness

TOKENS = [
    *b"""null ~ true 0 1 -1 1e308 1e-320 1e999 .nan NaN Infinity 9999999999999999999999 [] {} [[]]
    {a:b} [{}] "" '' &a *a <<: !!binary ? - : , # + % \\ud800 "\\ud800" "\\u0000" never 0s 1e9y 100%
    previous.fire fire given table states when if event [0.5,0.5] `1` @ a[::0] length(@)""".split(),
    *(b"", b"\n", b"\t", b"\0", b"\xff", "é🔥²٣".encode(), b"[" * 300, b"9" * 5000),
]
FRAGMENT_PATTERN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|\{[^{}\n]*\}|\[[^\[\]\n]*\]|[\w.%-]+')
WORD_PATTERN = re.compile(rb"[\w.%-]+")

HOMES = [path.read_bytes() for path in sorted((CASES / "homes").iterdir())]
HISTORIES = [path.read_bytes() for path in sorted((CASES / "histories").iterdir())]
PAYLOADS = [json.loads(line) for line in (CASES / "payloads.jsonl").read_text().splitlines()]
COMMANDS = [
    b'{"action": "ack", "alert": "leak", "incident": "home-leak-0-1"}',
    b'{"action": "silence", "alert": "leak", "for": "10min"}',
    b'{"action": "silence", "for": 600}',
    b'{"action": "resolve", "alert": "leak"}',
    b'{"action": "drill", "alert": "fire"}',
    b'{"action": "label", "alert": "leak", "real": true}',
    b'{"action": "label", "cause": "cat", "start": "2027-01-04T10:00Z", "end": "2027-01-05"}',
]


def mutate_input(rng, data):
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        matches = list(rng.choice([FRAGMENT_PATTERN, WORD_PATTERN]).finditer(data))
        if matches and rng.random() < 0.8:
            start, end = rng.choice(matches).span()
            replacement = rng.choice(TOKENS) if rng.random() < 0.6 else rng.choice(matches)[0]
        else:
            start = rng.randint(0, len(data))
            end, replacement = start + rng.choice([0, 1, 20, len(data)]), rng.choice(TOKENS)
        data = data[:start] + replacement + data[end:]
    return data


def serialize_outputs(harness):
    """Raise unless the publications, records and status serialize as strict JSON in UTF-8."""
    outputs = [harness.published, harness.saved, harness.engine.get_status(harness.now)]
    return json.dumps(outputs, allow_nan=False, ensure_ascii=False).encode()


def fuzz_payload(rng, _directory):
    case = rng.choice(PAYLOADS)
    keys = {key: case[key] for key in ("field", "where", "alarm_when", "above")}
    keys |= {"topic": "s", "availability": "a", "kind": "smoke", "detects": {"fire": 0.9}}
    home = {"causes": {"fire": {"prior": 0.1}}, "context": {"c": {"topic": "s"}}}
    home["sensors"] = {"s": keys, "sure": {"topic": "sure", "detects": {"fire": 1}}}
    home["alerts"] = {"fire": {"threshold": 0.5, "backstop": "0s"}}
    harness = EngineHarness(json.dumps(home))
    for time in range(20):
        payload = mutate_input(rng, case["payload"].encode())
        harness.send(time, rng.choice("sssa"), payload, retained=rng.random() < 0.2)
    assert harness.at(30, sure="on").alerts
    assert serialize_outputs(harness)


def fuzz_command(rng, _directory):
    harness = EngineHarness(HOUSE).at(0, floor="wet")
    for time in range(20):
        harness.send(time, "edged/home/command", mutate_input(rng, rng.choice(COMMANDS)))
    assert harness.at(30, kitchen="on", hall="on", heat=70).get_state("fire")["active"]
    assert serialize_outputs(harness)


def fuzz_home(rng, _directory):
    text = mutate_input(rng, rng.choice(HOMES))
    try:
        harness = EngineHarness(text)
    except InputError as error:
        assert str(error)
        return
    given = {name: (s.states or ["alarm"])[0] for name, s in harness.home.sensors.items()}
    with suppress(InputError):
        json.dumps(vars(what_if(harness.home, given)), allow_nan=False)
    for name, sensor in harness.home.sensors.items():
        harness.send(1, sensor.topic[0], given[name])
    assert serialize_outputs(harness.at(5))


def fuzz_history(rng, directory):
    path = directory / "fuzzed.jsonl"
    path.write_bytes(mutate_input(rng, rng.choice(HISTORIES)))
    with suppress(InputError):
        for published in islice(replay(MAPLE, read_history(path)), 500):
            json.dumps(published, allow_nan=False)


MAPLE = parse_home((CASES / "homes/maple.yaml").read_text())
READERS = {
    "payload": fuzz_payload,
    "command": fuzz_command,
    "home": fuzz_home,
    "history": fuzz_history,
}
