"""Tests of label files and of the detection metrics."""

import numpy as np
import pytest

from edged.analysis.labels import GroundTruth, read_labels
from edged.analysis.scoring.metrics import DetectionMetrics, PosteriorTrace
from edged.analysis.scoring.score import score_home
from edged.analysis.scoring.threshold_selection import parse_budget, recommend_threshold
from edged.config.load import parse_home
from edged.config.values import DAY, HOUR
from edged.engine.messages import Label
from edged.engine.times import parse_time
from edged.errors import InputError
from tests.support.ground_truth_home import START, build_messages

HOME = parse_home("""\
timezone: Europe/Berlin
causes:
  burst_pipe: {prior: 0.01}
  mopping: {prior: 0.001}
sensors:
  sink: {topic: sink, detects: {burst_pipe: 0.9, mopping: 0.5}, false_alarm: {prior: 0.001}}
alerts:
  leak: {event: burst_pipe, threshold: 0.5, confirm: 20s}
  wet: {event: [burst_pipe, mopping], threshold: 0.99}
""")
EVENING = parse_time("2027-01-14T17:30:00Z")


def read_label_text(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return read_labels(tmp_path / "labels.csv", HOME)


@pytest.mark.parametrize(
    "text",
    [
        "start,end,cause\n2027-01-14T17:30:00Z,2027-01-14T17:45:00Z,burst_pipe\n",
        "\ufeffStart;End;Cause\r\n14.01.2027 18:30;14.01.2027 18:45;Burst pipe\r\n;;\r\n",
        "My labels,,\n\nnote,cause,end,start\nx,burst_pipe,1/14/2027 6:45 PM,1/14/2027 6:30 PM",
        'start\tend\tcause\r"2027-01-14 18:30"\t"14 Jan 2027 18:45"\t BURST_PIPE \r',
        "start;end;cause\n46401,770833333;46401,78125;burst_pipe\n",
        f"start,end,cause\n{EVENING:.0f},{EVENING + 900},burst_pipe\n",
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(tmp_path, text):
    assert read_label_text(tmp_path, text) == [Label(EVENING, EVENING + 900, "burst_pipe")]


@pytest.mark.parametrize(
    ("row", "expected_error"),
    [
        ("03/04/2027 10:00,03/04/2027 11:00,mopping", ":2: .* the day or the month"),
        ("2027-01-14 18:30,18:45,mopping", ":2: '18:45' is not a time"),
        ("2027-01-14 18:30,2027-01-14 18:00,mopping", ":2: the end, .* is before the start"),
        ("2027-01-14 18:30,,mopping", ":2: the end is empty"),
        ("2027-01-14 18:30,2027-01-14 18:45,moping", ":2: no cause 'moping'; did you mean"),
        ("2027-01-14 18:30 CST,2027-01-14 18:45,mopping", ":2: the zone CST is ambiguous"),
    ],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, row, expected_error):
    with pytest.raises(InputError, match=expected_error):
        read_label_text(tmp_path, f"start,end,cause\n{row}\n")


def test_a_later_label_corrects_an_earlier_one_and_an_alert_stands_for_its_cause():
    labels = [Label(0, 100, "leak"), Label(40, 60, "not wet"), Label(200, 300, "mopping")]
    truth = GroundTruth(HOME, [*labels, Label(0, 9, "gone"), Label(2000, 2001, "mopping")], 0, 1000)
    assert truth.get_episodes("leak").tolist() == [[0, 40], [60, 100]]
    assert truth.get_episodes("wet").tolist() == [[0, 40], [60, 100], [200, 300]]
    assert truth.get_absent("mopping").tolist() == [[40, 60]]
    assert (truth.used_count, truth.ignored_count) == (3, 2)


@pytest.mark.parametrize("seed", range(10))
def test_the_metrics_agree_with_counting_second_by_second(seed):
    rng = np.random.default_rng(seed)
    times = np.r_[0, np.sort(rng.choice(np.arange(1, 20_000), 60, replace=False))].astype(float)
    trace = PosteriorTrace(times, rng.random(61) ** 3, 20_000.0)
    episodes = np.sort(rng.choice(20_000, 8, replace=False)).reshape(4, 2) + 0.0
    seconds = np.arange(20_000)
    above = trace.sample(seconds) >= 0.4
    near = (seconds[:, None] >= episodes[:, 0] - 300) & (seconds[:, None] < episodes[:, 1] + 300)
    inside = [above[int(start) : int(min(end, start + 900)) + 1] for start, end in episodes]
    delays = [np.argmax(flags) for flags in inside if flags.any()]
    point = DetectionMetrics(trace, episodes, 900).get_operating_point(0.4)
    assert point.false_alerts == len(set(seconds[above & ~near.any(axis=1)] // 600))
    assert (point.caught, point.time_to_detect) == (
        len(delays),
        np.median(delays) if delays else None,
    )


def test_calibration_compares_predicted_with_observed_frequency():
    trace = PosteriorTrace(np.array([0, HOUR]), np.array([0.02, 0.6]), 3 * HOUR)
    low, high = DetectionMetrics(trace, np.array([[HOUR, 2.5 * HOUR]])).compute_calibration()
    assert (low.hours, low.predicted, low.observed) == pytest.approx((1, 0.02, 0))
    assert (high.hours, high.predicted, high.observed) == pytest.approx((2, 0.6, 0.75))


def test_incidents_are_counted_as_the_daemon_would_open_them():
    starts = START + HOUR * np.array([1, 5, 9])
    messages = build_messages({"sink": np.column_stack([starts, starts + 60])}, 2)
    labels = [Label(t - 10, t + 60, c) for t, c in zip(starts, ("leak", "mopping"), strict=False)]
    labels.append(Label(START + DAY, START + DAY + 60, "burst_pipe"))
    leak, _ = score_home(HOME, messages, labels)
    assert vars(leak.incidents) == {
        "opened": 3,
        "caught": 1,
        "false": 2,
        "unlabelled": 1,
        "time_to_detect": 30,
    }
    assert leak.metrics.get_operating_point(0.5).false_alerts_a_day == 1
    assert score_home(HOME, messages, labels, since=START + 6 * HOUR)[0].incidents.false == 1


def test_a_detection_after_the_deadline_is_a_miss():
    messages = build_messages({"sink": np.array([[START + HOUR, START + HOUR + 90]])}, 1)
    labels = [Label(START + HOUR - 600, START + 2 * HOUR, "leak")]
    for options, expected_count in (({}, 0), ({"deadline": 900}, 1)):
        leak, _ = score_home(HOME, messages, labels, **options)
        assert leak.incidents.caught == leak.metrics.get_operating_point(0.5).caught
        assert (leak.incidents.caught, leak.incidents.false) == (expected_count, 0)


def test_an_alarm_on_the_last_line_is_caught():
    messages = build_messages({"sink": np.array([[START + 60, START + 90]])}, 1)[:2]
    leak, _ = score_home(HOME, messages, [Label(START + 30, START + 300, "leak")])
    assert leak.metrics.get_operating_point(0.5).caught == 1


def test_labels_that_all_miss_the_history_are_refused():
    with pytest.raises(InputError, match="no label falls within the history"):
        score_home(HOME, build_messages({"sink": []}, 1), [Label(0, 1, "mopping")])


@pytest.mark.parametrize(
    ("text", "expected_per_day"),
    [("one a month", 12 / 365.25), ("2/week", 2 / 7), ("1 every 10d", 0.1), ("Twice a day", 2)],
)
def test_budgets_are_parsed_from_plain_english(text, expected_per_day):
    assert parse_budget(text) == pytest.approx(expected_per_day)


def test_the_suggested_threshold_is_the_lowest_that_meets_the_budget():
    times = np.array([0, 1200, 1300, 6000, 6100, 12_000, 12_100], dtype=float)
    trace = PosteriorTrace(times, np.array([0.001, 0.3, 0.001, 0.6, 0.001, 0.5, 0.001]), DAY)
    metrics = DetectionMetrics(trace, np.array([[12_000.0, 12_100.0]]))
    lowered, kept = (
        recommend_threshold(metrics, 1, current_threshold=0.9),
        recommend_threshold(metrics, 1, current_threshold=0.4),
    )
    raised = recommend_threshold(metrics, 0.1, current_threshold=0.4)
    assert (lowered.threshold, lowered.caught, kept.threshold, kept.caught) == (0.32, 1, 0.4, 1)
    assert (raised.threshold, raised.caught) == (0.62, 0) and "too few" in raised.text
    assert "LOSE real events" in raised.text and "LOSE" not in lowered.text + kept.text
