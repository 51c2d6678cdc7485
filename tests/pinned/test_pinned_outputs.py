"""The JSON output of replay, check, explain and schema stays compatible with the recording.

Every recorded key keeps its value. New keys, new kinds of topic, new schema alternatives and
reworded prose are allowed. record.py updates the recording after an intended change.
"""

import math

import pytest

from tests.pinned.record import COMMANDS, load_expected_outputs, run_command

RELATIVE_TOLERANCE = 1e-9
PROSE_KEYS = {"summary", "why", "message", "detail", "description"}
EXTENSIBLE_LIST_KEYS = {"enum", "anyOf", "required"}
PINNED_TOPIC_KINDS = {"alerts", "state", "health", "reply"}


def find_differences(expected, actual, path=()):
    key = path[-1] if path else None
    location = "/".join(map(str, path))
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name, value in expected.items():
            if name in actual:
                yield from find_differences(value, actual[name], (*path, name))
            else:
                yield f"{location}/{name}: missing"
    elif isinstance(expected, list) and isinstance(actual, list):
        if key in EXTENSIBLE_LIST_KEYS:
            for item in expected:
                if all(any(find_differences(item, candidate)) for candidate in actual):
                    yield f"{location}: {item!r} is missing"
            return
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(*pair, (*path, index))
        if len(expected) != len(actual):
            yield f"{location}: expected {len(expected)} items, got {len(actual)}"
    elif not is_equivalent(expected, actual, key):
        yield f"{location}: expected {expected!r}, got {actual!r}"


def is_equivalent(expected, actual, key):
    if {type(expected), type(actual)} <= {int, float}:
        return math.isclose(expected, actual, rel_tol=RELATIVE_TOLERANCE)
    if type(expected) is not type(actual):
        return False
    if key in PROSE_KEYS and isinstance(expected, str):
        return bool(expected) == bool(actual)
    return expected == actual


def select_pinned_messages(messages):
    return [message for message in messages if message["topic"].split("/")[2] in PINNED_TOPIC_KINDS]


@pytest.fixture(scope="module")
def expected_outputs():
    return load_expected_outputs()


@pytest.mark.parametrize("command", COMMANDS)
def test_output_matches_the_recording(command, expected_outputs):
    expected, actual = expected_outputs[command], run_command(command)
    if command.startswith("replay"):
        expected, actual = select_pinned_messages(expected), select_pinned_messages(actual)
    differences = list(find_differences(expected, actual))
    assert not differences, "\n".join(differences[:10])


@pytest.mark.parametrize(
    ("expected", "actual", "is_compatible"),
    [
        ({"a": 1e-20}, {"a": 1.0000000001e-20, "b": 2}, True),
        ({"why": "old"}, {"why": "new"}, True),
        ({"enum": ["a"]}, {"enum": ["b", "a"]}, True),
        ({"a": 1e-20}, {"a": 1.00000001e-20}, False),
        ({"a": None}, {}, False),
        ({"a": True}, {"a": 1}, False),
        ({"why": "old"}, {"why": None}, False),
        ({"reason": "threshold"}, {"reason": "backstop"}, False),
        ({"enum": ["a"]}, {"enum": ["b"]}, False),
        ([1], [1, 2], False),
    ],
)
def test_comparison_allows_only_additions_and_rewording(expected, actual, is_compatible):
    assert any(find_differences(expected, actual)) != is_compatible
