"""The YAML writer changes only the characters of the values that differ."""

import json
import random
from pathlib import Path

import pytest

from edged.config.yaml_document import read_document
from edged.errors import InputError
from edged.interop.yaml_writer import format_document, update_document

ROOT = Path(__file__).parents[2]
IRREGULAR_TEXT = """\
# header
causes:
    cat: &pet { every: 2h ,lasts: 1min }   # trailing
    dog: *pet
    fox:
        <<: &base {prior: 0.10}
        when:
        - if: {night: on}   # first row
          prior: 1e-3
        # nested comment

# above sensors
sensors:
  one: &one
    topic: [a,
            'b']
    field: >
      folded
    hold:   # omitted
  two: {<<: [*one, *base], hold: 5s}
alerts:
"""
DELETE = object()


def load_data(text):
    """Return the data of `text` without the object sharing that aliases cause."""
    return json.loads(json.dumps(read_document(text).data))


def set_value(data, path, value):
    for key in path[:-1]:
        data = data[key]
    if value is DELETE:
        del data[path[-1]]
    else:
        data[path[-1]] = value


def is_subsequence(original, edited):
    remaining = iter(edited)
    return all(char in remaining for char in original)


@pytest.mark.parametrize(
    ("path", "value", "replacements"),
    [
        (("causes", "fox", "when", 0, "prior"), 0.5, {"1e-3": "0.5"}),
        (("causes", "fox", "when", 0, "prior"), 0.001, {}),
        (("causes", "dog", "every"), "3h", {"*pet": "{every: 3h, lasts: 1min}"}),
        (("causes", "cat", "every"), "3h", {"2h": "3h", "*pet": "{every: 2h, lasts: 1min}"}),
        (("causes", "fox", "lasts"), "1s", {"# nested": "lasts: 1s\n        # nested"}),
        (("causes", "fox", "when", 0, "prior"), DELETE, {"\n          prior: 1e-3": ""}),
        (("sensors", "one", "hold"), "1s", {"hold:   #": "hold: 1s   #"}),
        (("sensors", "one", "hold"), DELETE, {"hold:   #": "#"}),
        (("sensors", "two", "field"), "x", {"*base],": "*base], field: x,"}),
        (("sensors", "two", "hold"), ["5s", "6s"], {"5s": "[5s, 6s]"}),
        (("alerts",), {"cat": {"threshold": 0.5}}, {"alerts:": "alerts:\n  cat: {threshold: 0.5}"}),
    ],
)
@pytest.mark.parametrize(("prefix", "line_ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_update_changes_only_the_target_value(path, value, replacements, prefix, line_ending):
    data = load_data(IRREGULAR_TEXT)
    set_value(data, path, value)
    expected = IRREGULAR_TEXT
    for old, new in replacements.items():
        expected = expected.replace(old, new)
    actual = update_document(prefix + IRREGULAR_TEXT.replace("\n", line_ending), data)
    assert actual == prefix + expected.replace("\n", line_ending)


def test_new_entries_get_their_comments_and_positions():
    text = "causes:\n    a: {}\n\n# end\n"
    data = {"home": "h", "causes": {"a": {}, "b": {"prior": 0.1}}}
    actual = update_document(text, data, {("causes", "b"): "new\nline"}, insert_only=True)
    assert actual == "home: h\ncauses:\n    a: {}\n    # new line\n    b: {prior: 0.1}\n\n# end\n"


def test_a_one_line_entry_that_grows_too_long_is_split():
    data = {"causes": {"a": {"prior": "0.10", "when": [{"if": {"x": "y" * 30}}] * 3}}}
    actual = update_document("causes:\n  a: {prior: 0.10}  # why\n", data)
    assert actual.startswith("causes:\n  a:  # why\n    prior: 0.10\n    when:\n      - {if: ")


def test_insert_only_rejects_a_deletion_and_names_its_line():
    with pytest.raises(InputError, match=r"line 2: cannot add to '\*x'"):
        update_document("a: &x [p]\nb: *x\n", {"a": ["p"], "b": ["p", "q"]}, insert_only=True)


def test_invalid_yaml_is_an_input_error():
    with pytest.raises(InputError, match="line 2"):
        update_document("a: b\n c: d\n", {"a": "c"})


@pytest.mark.parametrize(
    "value", ["", "22:00", "null", "a: b", "#", "é\xa0 ü", "\x1b[2J\n", '"\\', "*a", "x, y", "😀"]
)
def test_strings_round_trip(value):
    data = {"sensors": {"a": {"topic": value, value or "key": [value]}}}
    assert read_document(format_document(data, header=[value])).data == data


def list_paths(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield (*path, key), data[key]
            yield from list_paths(data[key], (*path, key))


def generate_value(rng):
    return rng.choice(["x", "a: b", "0.5", [], {}, ["p", "q"], {"k": ["v"], "l": {"m": "n" * 90}}])


@pytest.mark.parametrize("seed", range(100))
def test_random_edits_round_trip(seed):
    rng = random.Random(seed)
    text = IRREGULAR_TEXT.removesuffix("\n" * (seed % 2))
    data = load_data(text)
    for index in range(rng.randint(1, 4)):
        path, value = rng.choice(list(list_paths(data)))
        if isinstance(value, dict) and rng.random() < 0.5:
            value[f"new{index}"] = generate_value(rng)
        elif isinstance(value, list) and rng.random() < 0.5:
            value.insert(rng.randint(0, len(value)), generate_value(rng))
        else:
            set_value(data, path, rng.choice([DELETE, generate_value(rng)]))
    assert read_document(update_document(text, data)).data == data


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_adding_a_key_to_every_mapping_only_inserts(path):
    text = path.read_text()
    data = load_data(text)
    for _, value in list(list_paths(data)):
        if isinstance(value, dict):
            value["added"] = "x"
    edited = update_document(text, data, insert_only=True)
    assert is_subsequence(text, edited)
    assert read_document(edited).data == data
