import itertools
import json
from random import Random

import pytest

from edged import InputError, home_from_data, load_home, parse_home
from edged.cli.main import main
from edged.config.values import format_probability, parse_duration, parse_probability
from tests.support.engine_harness import CASES, EngineHarness

MAPLE = (CASES / "homes/maple.yaml").read_text()


def get_error_message(text):
    with pytest.raises(InputError) as exception_info:
        parse_home(text, source="my.yaml")
    return str(exception_info.value)


def test_all_errors_are_reported_with_line_key_and_hint(tmp_path, capsys):
    path = tmp_path / "my.yaml"
    path.write_text(
        "causes:\n"
        "  fire: {prior: 5}\n"
        "  toast: {every: 3 fortnights}\n"
        "sensors:\n"
        "  smoke:\n"
        "    topic: a/#/b\n"
        "    detects: {fier: 0.9}\n"
        "    feild: smoke\n"
        "alerts:\n"
        "  fire: {threshold: 0.1, threshold: 0.2}\n"
    )
    assert main(["explain", str(path)]) == 2
    errors = capsys.readouterr().err.splitlines()
    for line, key, hint in [
        (2, "causes.fire.prior", "did you mean 5%?"),
        (3, "causes.toast.every", "not a duration"),
        (6, "sensors.smoke.topic", "# must be last"),
        (7, "sensors.smoke.detects.fier", "unknown cause 'fier'; did you mean 'fire'?"),
        (8, "sensors.smoke.feild", "did you mean 'field'?"),
        (10, "alerts.fire.threshold", "duplicate"),
    ]:
        assert any(e.startswith(f"{path}:{line}: {key}") and hint in e for e in errors), key


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        (", backstop: 60s", "", "add `backstop: 60s`"),
        ("every: 80y}", "every: 80y, memory: 1h}", "remove memory"),
        ("every: 80y}", "every: 80y, prior: 0.1}", "not both"),
        ("every: 80y}", "every: 3M}", "minutes or months"),
        ("{if: {stove: on}, every: 25y}", "{if: {stov: on}, every: 25y}", "did you mean 'stove'"),
        ("  cat: {every: 2h}", "  cat: {every: 2h}\n  sink: {prior: 0.1}", "name is already used"),
        ("  cat: {every: 2h}", "\tcat: {every: 2h}", "indent with spaces"),
        ("prior: 0.9", "prior: 0,9", "point for decimals"),
        ("field: occupancy", "field: a-b", "not JMESPath"),
        ("field: occupancy", "where: label == person", "write 'person'"),
        ("kind: camera", "kind: camara", "did you mean 'camera'"),
        ("threshold: 0.02", "threshold: 0", "always be open"),
        ("topic: alarmo/state", "topic: !secret alarm", "YAML tag"),
        ("confirm: 30s", "confirm:30s", "a space after a colon"),
        ("cat: {every: 2h}", "cat: {prior: 0,04}", "a point in a decimal"),
        ("above: 100}", "alarm_when: on, heating}", "[brackets] around a list"),
        ("alarm_when: [false]", "alarm_when: mild, heavy", "put a list in [brackets]"),
        ("alarm_when: [false]", "alarm_when:", "alarm_when: the value is blank"),
        ("kind: heat", "kind:", "kind: the value is blank"),
        ("    kind: heat", "\xa0\xa0\xa0\xa0kind: heat", "no-break space"),
        ("topic: frigate", "topic: \xa0frigate", "no-break space"),
        ("hall/person", "hall/person\xa0", "no-break space"),
    ],
)
def test_an_invalid_value_reports_a_hint(old, new, expected_message):
    assert old in MAPLE
    assert expected_message in get_error_message(MAPLE.replace(old, new))


@pytest.mark.parametrize(
    ("causes", "expected_message"),
    [
        ("a: {given: [b], table: [[true, 0.1]]}, b: {prior: 0.1}", "add a row for [false]"),
        ("a: {states: [x, y], prior: [0.5, 0.6]}", "sum to 1.1"),
        ("a: {given: [a], table: [[true, 1], [false, 0]]}", "cycle"),
        ("a: {given: [previous.a], table: [[true, 1], [false, 0]]}", "add initial"),
    ],
)
def test_an_invalid_table_reports_a_hint(causes, expected_message):
    assert expected_message in get_error_message(f"causes: {{{causes}}}")


@pytest.mark.parametrize(
    "content",
    [
        MAPLE.encode("utf-8-sig"),
        MAPLE.encode("utf-16"),
        MAPLE.replace("\n", "\r\n").encode(),
        MAPLE.replace("\n", "\r").encode(),
        f"---\n# Café\n{MAPLE}...\n".encode(),
        MAPLE.replace("0.05", "5 %").replace(" 2y", " 2 Years").replace("60s", "1 minute").encode(),
        MAPLE.replace("kind: smoke", "kind: Smoke").replace("stove: on", "stove: TRUE").encode(),
        MAPLE.replace("field: smoke", "field:\tsmoke\t").encode(),
        MAPLE.replace("kind: heat", "kind: heat  # a\xa0 b\n    hold:").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "cr", "accents", "units", "case", "tabs", "blank"],
)
def test_encoding_and_spelling_variants_load_identically(content):
    assert parse_home(content) == parse_home(MAPLE)


def test_an_unsupported_encoding_is_reported():
    assert "UTF-8" in get_error_message(f"# Café\n{MAPLE}".encode("cp1252"))


def test_scalars_are_not_implicitly_typed():
    home = parse_home("sensors: {no: {topic: on, alarm_when: [007, 12E300, 1:30, No]}}")
    assert home.sensors["no"].alarm_when == ("007", "12e300", "1:30", "no")


def test_the_name_comes_from_the_file(tmp_path):
    (tmp_path / "My flat.yml").write_text(MAPLE)
    assert load_home(tmp_path / "My flat.yml").name == "My_flat"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90 seconds", 90), ("5m", 300), ("1h 30min", 5400), ("2 Years", 63_115_200), ("0", 0)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "expected"), [("1e-7", "0.00001%"), ("5 %", "5%"), ("0.99999", "99.9%"), ("1", "100%")]
)
def test_probabilities(text, expected):
    assert format_probability(parse_probability(text)) == expected


def test_an_alias_bomb_is_rejected():
    levels = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 9)}]" for i in range(1, 30)]
    assert "aliases included" in get_error_message("\n".join(["k0: &k0 [x]", *levels]))


@pytest.mark.parametrize(
    ("text", "expected_message"), [("[" * 100_000, "nesting"), (" " * 5_000_000, "4 MiB")]
)
def test_a_file_over_a_limit_is_rejected(text, expected_message):
    assert expected_message in get_error_message(text)


def test_a_home_too_dense_for_exact_inference_names_its_causes():
    dense_causes = [f"dense{index}" for index in range(30)]
    causes = {name: {"prior": 0.01} for name in ["independent", *dense_causes]}
    sensors = {
        f"{a}-{b}": {"topic": "t", "detects": {a: 0.5, b: 0.5}}
        for a, b in itertools.combinations(dense_causes, 2)
    }
    with pytest.raises(InputError, match=r"too dense .*dense0, dense1") as exception_info:
        home_from_data({"causes": causes, "sensors": sensors})
    assert "independent" not in str(exception_info.value)


def build_wide_home(causes, sensors):
    names = [f"c{index:03}" for index in range(causes)]
    sensor = {"topic": "s", "detects": dict.fromkeys(names, 0.5)}
    return {
        "causes": {name: {"prior": 0.01} for name in names},
        "sensors": {f"s{index}": sensor for index in range(sensors)},
    }


def test_sensors_with_the_same_many_causes_each_add_to_the_density():
    assert home_from_data(build_wide_home(8, 200))
    with pytest.raises(InputError, match="too dense"):
        home_from_data(build_wide_home(26, 26))


def test_the_order_of_an_events_causes_does_not_make_it_dense():
    home = build_wide_home(100, 1)
    event = Random(0).sample(list(home["causes"]), 100)
    home["alerts"] = {"any": {"event": event, "threshold": 0.9}}
    harness = EngineHarness(json.dumps(home)).at(0, s="on")
    assert harness.alert_log == [(0, "any", "threshold")]
    assert harness.engine.state.components[0].state_count < 10_000
