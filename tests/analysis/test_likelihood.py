from math import inf, log
from pathlib import Path

import pytest

from edged.analysis.likelihood import bayes_factor, likelihood, log_likelihood
from edged.config.load import load_home, parse_home
from edged.errors import InputError

HOMES = Path(__file__).parents[1] / "cases/homes"
TANK, YIELD, PUMP = (load_home(HOMES / f"{name}.yaml") for name in ("tank", "yield", "pump"))
LEVELS = {"H": "high", "N": "normal", "L": "low"}
GAUGES = [
    {"gauge_1": LEVELS[first], "gauge_2": LEVELS[second]}
    for first, second in zip("HNNHLLLHHN", "NNNHNNLNHN", strict=True)
]
RUNS = [
    {"temperature": "high", "yield": "high"},
    {"temperature": "medium", "yield": "low"},
    {"temperature": "low", "yield": "high"},
]


def test_multinomial_probability_of_nine_runs():
    probability = likelihood(YIELD, RUNS, counts=[4, 2, 3], given=["temperature"])
    assert probability == pytest.approx(0.00099890, abs=5e-9)


def test_ordered_observations_have_no_multinomial_coefficient():
    runs = [RUNS[0]] * 4 + [RUNS[1]] * 2 + [RUNS[2]] * 3
    assert likelihood(YIELD, runs, given="temperature") == pytest.approx(
        0.384**4 * 0.098**2 * 0.156**3, rel=1e-9
    )


def test_counts_of_one_outcome_may_be_split_or_zero():
    counts = [1, 2, 3, 3, 0]
    split = likelihood(YIELD, [*RUNS, RUNS[0], {"yield": "low"}], counts=counts)
    assert split == pytest.approx(likelihood(YIELD, RUNS, counts=[4, 2, 3]))


@pytest.mark.parametrize(("broken", "factor"), [("gauge_1", 0.29402), ("gauge_2", 80.275)])
def test_bayes_factor_of_working_against_broken_gauge(broken, factor):
    working = log_likelihood(TANK, GAUGES)
    against = log_likelihood(TANK, GAUGES, broken=[broken])
    assert bayes_factor(working, against) == pytest.approx(factor, rel=2e-5)


def test_likelihood_of_single_gauge():
    alone = [{"gauge_1": reading["gauge_1"]} for reading in GAUGES]
    assert likelihood(TANK, alone) == pytest.approx(1.158e-6, abs=5e-10)
    factor = bayes_factor(
        log_likelihood(TANK, alone), log_likelihood(TANK, alone, broken="gauge_1")
    )
    assert factor == pytest.approx(0.068381, abs=5e-7)


def test_a_tracked_cause_links_each_observation_to_the_next():
    belief, expected = 0.5, 1.0
    readings = [True, True, None, False, True]
    for alarm in readings:
        belief = 0.7 * belief + 0.3 * (1 - belief)
        if_present, if_absent = {True: (0.9, 0.2), False: (0.1, 0.8), None: (1, 1)}[alarm]
        probability = belief * if_present + (1 - belief) * if_absent
        belief, expected = belief * if_present / probability, expected * probability
    assert likelihood(PUMP, [{"vibration": reading} for reading in readings]) == pytest.approx(
        expected
    )


def test_context_selects_prior_and_impossible_reading_has_zero_likelihood():
    home = parse_home("""
context: {stove: {topic: stove}}
causes: {toast: {prior: 0, when: [{if: {stove: on}, prior: 0.5}]}}
sensors: {smoke: {topic: smoke, detects: {toast: 0.8}}}
""")
    on = [{"smoke": "alarm", "stove": "on"}, {"smoke": "clear", "stove": "on"}]
    assert log_likelihood(home, on) == pytest.approx(log(0.4 * 0.6))
    assert log_likelihood(home, [*on, {"smoke": "alarm"}]) == -inf
    assert bayes_factor(-1.0, -inf) == inf


@pytest.mark.parametrize(
    ("home", "observations", "options", "expected_error"),
    [
        (TANK, [{"gauge1": "high"}], {}, "did you mean 'gauge_1'"),
        (TANK, [{"gauge_1": "hihg"}], {}, "did you mean 'high'"),
        (TANK, {"gauge_1": "high"}, {}, "a list of mappings"),
        (TANK, GAUGES, {"counts": [1]}, "10 non-negative integers"),
        (TANK, GAUGES, {"broken": ["level"]}, "takes only sensors"),
        (TANK, GAUGES, {"given": ["levle"]}, "did you mean 'level'"),
        (PUMP, [{"vibration": "alarm"}], {"counts": [2]}, "the order matters"),
    ],
)
def test_invalid_arguments_give_clear_error(home, observations, options, expected_error):
    with pytest.raises(InputError, match=expected_error):
        log_likelihood(home, observations, **options)
