"""Tests of learning on simulated homes."""

import json
import random
import re

import numpy as np
import pytest

from edged.analysis.labels import GroundTruth
from edged.analysis.learn import learn
from edged.analysis.learning import windows
from edged.analysis.learning.discriminative_export import export_model, find_copies
from edged.analysis.learning.features import compute_feature
from edged.analysis.learning.model_selection import ModelSelector
from edged.analysis.learning.odds import logit
from edged.analysis.learning.pending_changes import ConfigChange, PendingChanges
from edged.analysis.learning.sensor_history import record_history
from edged.analysis.learning.training_data import TrainingData
from edged.analysis.scoring.score import replay_alerts, score_home
from edged.config.load import parse_home
from edged.config.values import DAY, HOUR, parse_duration
from edged.engine.messages import Label, Message
from edged.errors import InputError
from tests.support import ground_truth_home
from tests.support.ground_truth_home import START, build_messages, sample_arrivals
from tests.support.random_homes import generate_random_home


def to_number(value):
    return parse_duration(value) if isinstance(value, str) else value


def build_intervals(starts, length):
    return np.column_stack([starts, np.add(starts, length)])


def build_labels(cause, rows):
    return [Label(start, end, cause) for start, end in rows.tolist()]


def build_unlinked_home_text(*sensors, cause="shower"):
    lines = "".join(f"  {name}: {{topic: {name}}}\n" for name in sensors)
    causes = f"causes:\n  {cause}: {{every: 1d}}\n"
    return f"timezone: UTC\n{causes}sensors:\n{lines}alerts:\n  {cause}: {{threshold: 0.5}}\n"


@pytest.mark.parametrize("labelled_fraction", [1.0, 0.5, 0.0])
def test_true_parameters_lie_within_the_stated_intervals(labelled_fraction):
    true_parameters, is_covered = ground_truth_home.get_true_parameters(), []
    for seed in range(4):
        learned = learn(
            ground_truth_home.build_home_text(),
            "h",
            *ground_truth_home.simulate(seed, 180, 1, labelled_fraction),
        )
        changes = {change.path: change for change in learned.changes}
        assert changes.keys() == true_parameters.keys()
        for path, true_value in true_parameters.items():
            low, high = map(to_number, changes[path].interval)
            is_covered.append(low <= true_value <= high)
            assert "false_alarm" in path or high < 4 * low
    assert np.mean(is_covered) > 0.85


def test_sampling_a_busy_history_keeps_its_parameters(monkeypatch):
    monkeypatch.setattr(windows, "MAX_ALARM_COUNT", 1500)
    learned = learn(
        ground_truth_home.build_home_text(),
        "h",
        *ground_truth_home.simulate(0, 120, cat_rate_factor=4),
    )
    assert learned.home.causes["cat_0"].every == pytest.approx(HOUR, rel=0.2)
    assert learned.home.sensors["low_0"].detects["cat_0"] == pytest.approx(0.8, abs=0.07)


def test_an_event_with_no_example_is_unchanged_and_latency_regressions_are_reported():
    original = parse_home(
        ground_truth_home.build_home_text().replace("3d, lasts: 1min", "300d, lasts: 10s")
    )
    text = ground_truth_home.build_home_text().replace("3d, lasts: 1min", "300d, lasts: 10s")
    learned = learn(text, "home", *ground_truth_home.simulate(0, 90))
    assert learned.home.causes["fire_0"] == original.causes["fire_0"]
    assert learned.home.alerts == original.alerts
    for name in ("smoke_0", "hall_0"):
        before, after = original.sensors[name], learned.home.sensors[name]
        assert after.detects["fire_0"] == before.detects["fire_0"]
        assert (after.hold, after.responds_within) == (before.hold, before.responds_within)
    (case,) = [case for case in learned.regressions if case.readings == {"smoke_0": "alarm"}]
    assert case.before < case.after <= 600
    assert "No labelled example of fire_0" in learned.notes[0]


LEAK = """\
causes:
  leak: {every: 5y}
  mopping: {every: 2y}
sensors:
  sink: {topic: sink, detects: {leak: 0.9, mopping: 0.5}, false_alarm: {every: 5y}}
alerts:
  leak: {threshold: 0.1}
"""
WEEKLY = build_intervals(START + DAY * np.arange(1, 57, 7), 30)


@pytest.mark.parametrize("examples", [0, 1])
def test_unlabelled_alerts_are_not_taken_as_false(examples):
    learned = learn(
        LEAK, "h", build_messages({"sink": WEEKLY}, 60), build_labels("leak", WEEKLY[:examples])
    )
    assert learned.home.causes["mopping"].every >= parse_duration("1.5y")
    assert learned.home.sensors["sink"].false_alarm.every >= parse_duration("4y")
    assert not learned.regressions
    assert any(note.startswith(f"{8 - examples} windows") for note in learned.notes)


@pytest.mark.parametrize("label", ["mopping", "not leak"])
def test_the_same_alerts_once_labelled_are_learned_as_nuisances(label):
    learned = learn(LEAK, "h", build_messages({"sink": WEEKLY}, 60), build_labels(label, WEEKLY))
    nuisances = learned.home.causes["mopping"], learned.home.sensors["sink"].false_alarm
    assert nuisances[label != "mopping"].every < 30 * DAY
    assert [(case.before, case.after) for case in learned.regressions] == [(0, None)]


def test_alarms_that_reach_the_backstop_are_not_taken_as_false():
    text = LEAK.replace("{topic", "{kind: smoke, topic").replace("0.1}", "0.99, backstop: 20s}")
    assert learn(text, "h", build_messages({"sink": WEEKLY}, 60), []).changes == []


def test_an_unlinked_sensor_is_linked_and_an_unsupported_link_is_removed():
    text = ground_truth_home.build_home_text().replace(
        "  flap_0: {topic: flap_0, detects: {cat_0: 0.5}, false_alarm: {every: 5d}}\n",
        "  flap_0: {topic: flap_0}\n  other: {topic: other}\n"
        "  idle: {topic: idle, detects: {cooking_0: 0.7}, false_alarm: {every: 1d}}\n",
    )
    messages, labels = ground_truth_home.simulate(1, 120)
    rng = np.random.default_rng(99)
    noise = {name: build_intervals(sample_arrivals(rng, 120, DAY), 5) for name in ("other", "idle")}
    messages = sorted(messages + build_messages(noise, 120), key=lambda message: message.time)
    sensors = learn(text, "h", messages, labels).home.sensors
    assert sensors["flap_0"].detects == {"cat_0": pytest.approx(0.6, abs=0.1)}
    assert sensors["flap_0"].false_alarm.every == pytest.approx(DAY, rel=0.5)
    assert sensors["other"].detects == sensors["idle"].detects == {}


def test_each_context_gets_its_own_rate():
    text = """\
timezone: Asia/Kolkata
context:
  night: {between: ["23:10", "05:10"]}
causes:
  cat: {every: 5h, when: [{if: {night: on}, every: 5h}]}
sensors:
  flap: {topic: flap, detects: {cat: 0.99}, false_alarm: {every: 10y}}
"""
    rng = np.random.default_rng(0)
    frequent, rare = sample_arrivals(rng, 100, HOUR), sample_arrivals(rng, 100, 10 * HOUR)
    is_night = [
        (times + 5.5 * HOUR - 23 * HOUR - 600) % DAY < 6 * HOUR for times in (frequent, rare)
    ]
    rows = build_intervals(np.r_[frequent[is_night[0]], rare[~is_night[1]]], 5)
    cat = learn(text, "h", build_messages({"flap": rows}, 100), []).home.causes["cat"]
    assert (cat.when[0].every, cat.every) == pytest.approx((HOUR, 10 * HOUR), rel=0.2)


def simulate_showers(seed, days):
    """Simulate a door that stays open for random times, three correlated sensors and a bed."""
    rng = np.random.default_rng(seed)
    mornings = START + DAY * np.arange(days) + 7 * HOUR + rng.uniform(0, HOUR, days)
    real = build_intervals(mornings, 600)
    passing = build_intervals(np.r_[mornings + 30, sample_arrivals(rng, days, 2 * HOUR)], 200)
    alarm_intervals = {name: passing + rng.uniform(0, 5) for name in ("hall_1", "hall_2", "hall_3")}
    alarm_intervals["door"] = build_intervals(mornings + 10, rng.uniform(60, 20 * HOUR, days))
    alarm_intervals["bed"] = build_intervals(mornings + 15 * HOUR, 7.5 * HOUR)[:-1]
    alarm_intervals["noise"] = build_intervals(sample_arrivals(rng, days, 3 * HOUR), 10)
    return (
        build_messages(alarm_intervals, days),
        build_labels("shower", real),
        list(alarm_intervals),
    )


def test_a_home_of_unlinked_sensors_learns_to_catch_its_cause_on_other_days():
    messages, labels, sensors = simulate_showers(0, 12)
    text = build_unlinked_home_text(*sensors).replace("threshold: 0.5", "threshold: 0.9")
    home = learn(text, "h", messages, labels).home
    assert "door" in find_copies(home).values()
    assert not any(sensor.kind for sensor in home.sensors.values())
    (score,) = score_home(home, *simulate_showers(1, 12)[:2])
    assert (
        score.metrics.get_point_at_recall(1).caught,
        score.metrics.get_point_at_recall(1).false_alerts,
    ) == (12, 0)
    assert score.incidents.caught >= 10 and score.incidents.false == 0


def test_a_learned_home_can_learn_again():
    messages, labels, sensors = simulate_showers(0, 12)
    once = learn(build_unlinked_home_text(*sensors), "h", messages, labels)
    twice = learn(once.text, "h", messages, labels)
    assert set(find_copies(twice.home).values()) <= set(sensors)
    (score,) = score_home(twice.home, *simulate_showers(1, 12)[:2])
    assert score.metrics.get_point_at_recall(0.9).false_alerts == 0


def test_a_written_model_is_replaced_only_if_a_joint_fit_is_clearly_better():
    messages, labels, _ = simulate_showers(0, 12)
    keys = ", detects: {shower: 0.9}, false_alarm: {every: 1d}}"
    for sensors, is_replaced in ((["hall_1", "hall_2", "hall_3"], True), (["door"], False)):
        text = re.sub(r"(topic: \w+)}", rf"\1{keys}", build_unlinked_home_text(*sensors))
        if not is_replaced:
            messages = build_messages({"door": np.array([label[:2] for label in labels])}, 12)
        assert bool(find_copies(learn(text, "h", messages, labels).home)) == is_replaced


def test_the_fit_and_the_engine_give_the_same_posterior():
    messages, labels, sensors = simulate_showers(2, 6)
    # A `when` of its own keeps out the priors by time of day, which the engine holds over.
    text = build_unlinked_home_text(*sensors).replace("1d}", "1d, when: [{if: {x: a}, prior: 0}]}")
    pending = PendingChanges.from_text(text + "context: {x: {topic: x}}\n", "h")
    history = record_history(pending.home, messages)
    training = TrainingData(
        pending.home, history, GroundTruth(pending.home, labels, START, history.end)
    )
    selector = ModelSelector(training, pending.home, "shower", sensors, 60)
    model, times = selector.fit(), selector.grid[1:] + 0.5
    replayed = replay_alerts(export_model(pending, selector, model).home, messages)["shower"]
    features = [
        compute_feature(history.get_alarm_intervals(name), feature, times)
        for name, feature in model.columns
    ]
    expected = model.weights.features @ features + model.weights.priors[0]
    assert np.ptp(expected) > 3
    errors = np.abs(logit(replayed.trace.sample(times)) - expected)
    assert errors.max() < 0.1  # the state topic moves in steps of 0.05


def test_an_unlinked_numeric_sensor_gets_a_threshold():
    real = build_intervals(START + np.arange(8) * 15 * HOUR + HOUR, HOUR)
    times = np.arange(START, START + 5 * DAY, 120)
    inside = ((times[:, None] >= real[:, 0]) & (times[:, None] < real[:, 1])).any(axis=1)
    values = np.random.default_rng(0).normal(50 + 30 * inside, 2).round(1)
    messages = [Message(t, "damp", str(v).encode()) for t, v in zip(times, values, strict=True)]
    home = learn(build_unlinked_home_text("damp"), "h", messages, build_labels("shower", real)).home
    (score,) = score_home(home, messages, build_labels("shower", real))
    assert home.sensors["damp"].is_numeric and score.incidents.caught == 8
    assert score.incidents.false <= 2


def test_a_table_is_counted_from_the_labels():
    text = """\
causes:
  rain: {prior: 0.5}
  hose: {prior: 0.5}
sensors:
  lawn:
    topic: lawn
    states: [dry, damp, wet]
    given: [rain, hose]
    table:
      - [yes, yes, [0.2, 0.3, 0.5]]  # never seen
      - [yes, no, [0.4, 0.3, 0.3]]
      - [no, yes, [0.4, 0.3, 0.3]]
      - [no, no, [0.4, 0.3, 0.3]]
"""
    payloads = [(0, b"dry"), (1, b"wet"), (2, b"damp"), (3, b"dry"), (4, b"dry")]
    messages = [Message(START + day * DAY, "lawn", payload) for day, payload in payloads]
    labels = [
        Label(START + n * DAY, START + (n + 1) * DAY, c) for n, c in ((1, "rain"), (2, "hose"))
    ]
    learned = learn(text, "h", messages, labels)
    rows = [row.chance for row in learned.home.sensors["lawn"].table]
    assert [np.argmax(row) for row in rows] == [2, 2, 1, 0] and min(map(max, rows[1:])) > 0.95
    assert "      - [yes, yes, [0.2, 0.3, 0.5]]  # never seen\n      - [yes, no, [" in learned.text


COMMENTED = """\
# The top.
causes:
  # About cats.
  cat: {every: 2h}  # a guess
  dog: {every: 2h}  # another

sensors:
  one: &usual  # by the stairs
    topic: "x/one"
    detects:
      cat: 0.5  # low down
      dog: 0.5
    false_alarm: {every: 1d}

  # The twin.
  two:
    <<: *usual
    topic: x/two
# The end.
"""


def test_the_new_file_keeps_every_comment_and_changes_no_alias():
    when = [{"if": {"late": "on"}, "prior": 0.001 * n} for n in range(1, 4)]
    changes = {
        ("causes", "cat", "every"): "3h",
        ("causes", "dog", "when"): when,
        ("context", "late"): {"between": ["22:00", "23:00"]},
        ("sensors", "one", "detects", "cat"): None,
        ("sensors", "one", "hold"): "1min",
        ("sensors", "two", "false_alarm", "every"): "2d",
    }
    text = (
        PendingChanges.from_text(COMMENTED, "h")
        .with_changes(ConfigChange(*pair, "") for pair in changes.items())
        .to_text()
    )
    for line in COMMENTED.splitlines():
        assert line.partition("#")[2] in text
    one, two = parse_home(text).sensors.values()
    assert (one.detects, one.hold, one.false_alarm.every) == ({"dog": 0.5}, 60, DAY)
    assert (len(two.detects), two.hold, two.false_alarm.every) == (2, None, 2 * DAY)


@pytest.mark.parametrize(
    ("messages", "expected_error"),
    [
        ([], "the history is empty"),
        ([Message(START, "elsewhere", b"on")], "none of the history's 1 messages"),
        ([Message(0.0, "sink", b"on"), Message(START, "sink", b"off")], "at most its last 5 years"),
    ],
)
def test_an_unusable_history_is_refused(messages, expected_error):
    with pytest.raises(InputError, match=expected_error):
        learn(LEAK, "h", messages, [])


@pytest.mark.parametrize("seed", range(25))
def test_any_home_learns_from_any_history_to_a_home_that_loads(seed):
    rng = np.random.default_rng(seed)
    text = json.dumps(generate_random_home(random.Random(seed)))
    home = parse_home(text)
    days, messages = rng.choice([0, 0.01, 1, 4]), []
    for time in np.sort(START + rng.random(rng.integers(1, 150)) * days * DAY).tolist():
        sensor = home.sensors[rng.choice(list(home.sensors))]
        payload = rng.choice([*(sensor.states or ("on", "off")), "unavailable"])
        messages.append(Message(time, sensor.topic[0], str(payload).encode()))
    starts = START + rng.random(rng.integers(0, 30)) * days * DAY
    names = [prefix + name for name in home.causes for prefix in ("", "", "not ")]
    labels = [Label(t, t + rng.choice([0, 60, HOUR, DAY]), str(rng.choice(names))) for t in starts]
    learned = learn(text, "home", messages, labels)
    assert parse_home(learned.text) == learned.home
    assert learned.home.alerts == home.alerts


def test_a_preset_home_learns_a_cause_of_its_own_and_leaves_the_preset_alone():
    messages, labels, sensors = simulate_showers(0, 6)
    text = re.sub(r"(topic: \w+)}", r"\1, detects: {}}", build_unlinked_home_text(*sensors))
    text = "preset: residential\n" + text.replace(
        "sensors:\n", "sensors:\n  smoke: {kind: smoke, topic: smoke}\n"
    )
    original, once = parse_home(text), learn(text, "h", messages, labels)
    assert find_copies(once.home) and once.home.alerts == original.alerts
    assert once.home.sensors["smoke"] == original.sensors["smoke"] and "fire" not in once.text
    unlink = ConfigChange(("sensors", "door", "detects", "shower"), None, "")
    assert PendingChanges.from_text(once.text, "h").with_changes([unlink]).is_valid()
