import pytest

import edged
from edged.cli.main import main
from tests.support.engine_harness import CASES

MAPLE = str(CASES / "homes/maple.yaml")
PUMP = edged.load_home(CASES / "homes/pump.yaml")


def run_explain(capsys, *arguments, expected_status=0):
    assert main(["explain", MAPLE, *arguments]) == expected_status
    captured = capsys.readouterr()
    return captured.err if expected_status else captured.out


def build_history_arguments(name, time):
    return "--history", str(CASES / f"histories/{name}.jsonl"), "--at", f"2027-01-04T{time}Z"


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["kitchen_smoke=alarm", "stove=on"], "fire: alerts if this lasts for 1min (backstop)"),
        (["kitchen_smoke=alarm", "kitchen_heat=60"], "fire: alerts at once (threshold)"),
        (["sink=wet"], "burst_pipe: alerts if this lasts for 2.5min (threshold)"),
        (
            build_history_arguments("cat", "12:15:00"),
            "Explained by cat (99.1%). Against it: camera_person (quiet)",
        ),
        (build_history_arguments("burglar", "12:10:30"), "It opens if that holds for another 10s"),
        (
            build_history_arguments("burglar", "12:10:40"),
            "intruder: alerts\n  19% reaches the threshold of 5%",
        ),
        (
            build_history_arguments("toast", "12:10:30"),
            "The backstop opens it if this lasts for another 30s",
        ),
        (
            build_history_arguments("detector_destroyed", "12:11:40"),
            "The backstop holds it open, for the alarms of kitchen_smoke",
        ),
    ],
)
def test_output_gives_reason_for_alert_state(capsys, arguments, expected_text):
    assert expected_text in run_explain(capsys, *arguments)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["snik=alarm"], "did you mean 'sink'?"),
        (["sink"], "NAME=VALUE"),
        (["sink=alarn"], "did you mean 'alarm'?"),
        (["sink=alarm", "sink=clear"], "twice"),
        (["back_door=false"], "ambiguous"),
        (["stove=hot"], "choose from on, off"),
        (["fire=maybe"], "no state 'maybe'"),
        (["--after", "90"], "not a duration"),
        (["--after", "5y"], "too long"),
        (["--ahead", "1h"], "no cause is tracked"),
        (["--at", "2027-01-04"], "needs --history"),
        (build_history_arguments("cat", "09:00:00"), "the history starts at"),
        (["--history", "missing.jsonl"], "No such file"),
    ],
)
def test_invalid_arguments_give_clear_error(capsys, arguments, expected_error):
    assert expected_error in run_explain(capsys, *arguments, expected_status=2)


def test_open_is_accepted_for_contact_that_sends_false():
    explanation = edged.what_if(edged.load_home(MAPLE), {"back_door": "open"})
    assert explanation.readings["back_door"] == "alarm"


def test_forecast_converges_to_steady_state():
    def forecast_cavitating(ahead):
        return edged.what_if(PUMP, {"vibration": "alarm"}, ahead=ahead).causes["cavitating"]

    assert forecast_cavitating("30s") == pytest.approx(9 / 11)
    assert forecast_cavitating("1min") == pytest.approx(0.3 + 0.4 * 9 / 11)
    assert forecast_cavitating("30d") == pytest.approx(0.5)


def test_impossible_evidence_is_reported_and_never_nan():
    home = edged.load_home(CASES / "homes/smoke.yaml")
    given = {"detector": "alarm", "fire": False, "cigarette": False, "failure": False}
    explanation = edged.what_if(home, given)
    assert (explanation.evidence_probability, explanation.alerts["fire"]["posterior"]) == (0, None)
    assert "fire" in explanation.impossible


def test_every_exported_name_resolves():
    assert all(getattr(edged, name) for name in dir(edged))
