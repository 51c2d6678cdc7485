from math import inf, log
from pathlib import Path
from random import Random

import pytest

from edged.analysis.compare.model_comparison import classify_strength, compare
from edged.analysis.compare.structure import compare_structures
from edged.analysis.likelihood import log_likelihood
from edged.config.load import parse_home
from edged.engine.messages import Message
from edged.errors import InputError

HOMES = Path(__file__).parents[1] / "cases/homes"
START = 1_800_000_000
KITCHEN = """
context: {stove: {topic: stove}}
causes: {toast: {prior: 0.01, when: [{if: {stove: on}, prior: 0.5}]}}
sensors: {smoke: {topic: smoke, detects: {toast: 0.8}}}
"""


def build_history(*lines):
    return [Message(START + time, topic, payload.encode()) for time, topic, payload in lines]


def fit_home(text, *lines):
    home = parse_home(text)
    return compare(home, home, build_history(*lines)).fits[0]


def test_working_gauges_against_uniform_gauge():
    text = (HOMES / "tank.yaml").read_text()
    uniform_table = "table: " + str(
        [[level, [1 / 3] * 3] for level in ("above", "within", "below")]
    )
    levels = {"H": "high", "N": "normal", "L": "low"}
    lines = [
        (300 * index, f"tank/gauge_{gauge}", levels[letter])
        for index, pair in enumerate(zip("HNNHLLLHHN", "NNNHNNLNHN", strict=True))
        for gauge, letter in enumerate(pair, 1)
    ]
    broken = parse_home(text.replace("table: *gauge", uniform_table))
    result = compare(parse_home(text), broken, build_history(*lines))
    assert result.bayes_factor == pytest.approx(80.275, rel=2e-5)
    assert (result.strength, result.structure, result.slices) == ("strong", "same", 10)
    first = result.fits[0]
    assert first.parameters == 2 + 6 + 6
    assert first.bic == pytest.approx(14 * log(10) - 2 * first.log_likelihood)


def test_alarm_counts_once_per_window():
    messages = [(10 * i, "smoke", "on" if i % 2 else "off") for i in range(9)]
    result = fit_home(KITCHEN, *messages, (2999, "smoke", "off"))
    assert result.log_likelihood == pytest.approx(log(0.008) + 9 * log(0.992))


def test_context_explains_alarm_after_it_ends():
    lines = [(0, "smoke", "off"), (5, "stove", "on"), (50, "smoke", "on"), (55, "stove", "off")]
    result = fit_home(KITCHEN, *lines, (60, "smoke", "off"), (899, "smoke", "off"))
    assert result.log_likelihood == pytest.approx(log(0.4) + 2 * log(0.992))


def test_offline_time_is_no_evidence():
    lines = [(0, "smoke", "off"), (310, "smoke", "unavailable"), (86400, "smoke", "off")]
    assert fit_home(KITCHEN, *lines).log_likelihood == pytest.approx(2 * log(0.992))


def test_stepped_likelihood_matches_log_likelihood():
    text, random = (HOMES / "pump.yaml").read_text(), Random(0)
    readings = [
        reading
        for _ in range(8)
        for reading in [random.choice(["on", "off"])] * random.randint(1, 90)
    ]
    lines = [(60 * index, "pump/vibration", reading) for index, reading in enumerate(readings)]
    expected = log_likelihood(parse_home(text), [{"vibration": reading} for reading in readings])
    assert fit_home(text, *lines).log_likelihood == pytest.approx(expected, rel=1e-9)


def test_tracked_and_untracked_homes_get_same_steps():
    text = """
causes: {busy: {prior: 0.5}}
sensors: {motion: {topic: m, hold: 0s, given: [busy], table: [[true, 0.9], [false, 0.1]]}}
"""
    tracked = parse_home(text.replace("0.5", "0.5, memory: 30min"))
    lines = build_history((0, "m", "on"), (1800, "m", "off"), (3599, "m", "off"))
    result = compare(parse_home(text), tracked, lines)
    assert result.fits[0].log_likelihood == pytest.approx(60 * log(0.5))
    assert result.log_bayes_factor < -10


def test_only_sensors_decoded_equally_are_compared():
    text = """
causes: {fire: {prior: 0.1}}
sensors:
  smoke: {topic: smoke, detects: {fire: 0.8}}
  heat: {topic: heat, above: 50, detects: {fire: 0.8}}
  mute: {topic: mute, detects: {fire: 0.8}}
"""
    other = text.replace("50", "60") + "  extra: {topic: smoke, detects: {fire: 0.5}}"
    lines = build_history((0, "smoke", "on"), (1, "heat", "55"))
    result = compare(parse_home(text), parse_home(other), lines)
    assert (result.sensors, set(result.left_out)) == (["smoke"], {"heat", "mute", "extra"})
    assert result.strength == "none"


def test_excluding_sensor_may_split_component():
    text = """
causes: {a: {prior: 0.1}, b: {prior: 0.2}}
sensors:
  one: {topic: one, detects: {a: 1}}
  two: {topic: two, detects: {b: 1}}
  both: {topic: both, detects: {a: 0.5, b: 0.5}}
"""
    assert fit_home(text, (0, "one", "on"), (0, "two", "on")).log_likelihood == pytest.approx(
        log(0.02)
    )


def test_impossible_history_reports_time():
    lines = build_history((0, "smoke", "off"), (700, "smoke", "on"))
    result = compare(parse_home(KITCHEN), parse_home(KITCHEN.replace("0.01", "0")), lines)
    assert result.bayes_factor == inf
    assert result.fits[1].impossible_at == "2027-01-15T08:10:00Z"


@pytest.mark.parametrize(
    ("other", "lines", "expected_error"),
    [
        (KITCHEN, [], "is empty"),
        (KITCHEN, [(0, "elsewhere", "on")], "no reading of it"),
        (KITCHEN, [(0, "smoke", "on"), (2e9, "smoke", "on")], "a shorter history"),
        (KITCHEN + "window: 1min", [(0, "smoke", "on")], "the same `window`"),
        (KITCHEN.replace("{smoke:", "{fumes:"), [(0, "smoke", "on")], "no sensor in common"),
    ],
)
def test_incomparable_inputs_give_clear_error(other, lines, expected_error):
    with pytest.raises(InputError, match=expected_error):
        compare(parse_home(KITCHEN), parse_home(other), build_history(*lines))


def build_network(**parents):
    tables = {
        1: "[[true, 0.9], [false, 0.1]]",
        2: "[[true, true, 0.9], [true, false, 0.5], [false, true, 0.5], [false, false, 0.1]]",
    }
    entries = {
        name: f"given: [{', '.join(given)}], table: {tables[len(given)]}"
        for name, given in parents.items()
    }
    lines = (f"  {name}: {{{entries.get(name, 'prior: 0.5')}}}" for name in "ABC")
    return parse_home("causes:\n" + "\n".join(lines))


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ({"B": "A", "C": "B"}, "same"),
        ({"A": "B", "B": "C"}, "equivalent"),
        ({"A": "B", "C": "B"}, "equivalent"),
        ({"B": "AC"}, "different"),
        ({"B": "A", "C": "A"}, "different"),
    ],
)
def test_markov_equivalence_to_chain(parents, expected):
    assert compare_structures(build_network(B="A", C="B"), build_network(**parents)) == expected


def test_bayes_factor_strength_classes():
    strengths = [classify_strength(log(factor)) for factor in (1, 2.9, 3, 9.9, 10, 1 / 20)]
    assert strengths == ["none", "weak", "moderate", "moderate", "strong", "strong"]
