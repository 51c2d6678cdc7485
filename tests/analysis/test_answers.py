"""Tests the worked cases against the results of an independent brute-force sum."""

import json
from pathlib import Path

import pytest

from edged.cli.main import main
from edged.engine.times import parse_time

CASES = Path(__file__).parents[1] / "cases"
ANSWERS = json.loads((CASES / "answers.json").read_text())


def flatten_posteriors(causes):
    return {
        (name, state): probability
        for name, posterior in causes.items()
        for state, probability in (
            posterior.items() if isinstance(posterior, dict) else [(None, posterior)]
        )
    }


def approximate_tightly(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def run_json_command(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("case", ANSWERS["explain"], ids=lambda case: " ".join(case["args"]))
def test_what_if(case, capsys):
    answer = json.loads(run_json_command(capsys, "explain", CASES / case["home"], *case["args"]))
    assert flatten_posteriors(answer["causes"]) == approximate_tightly(
        flatten_posteriors(case["causes"])
    )
    assert answer["evidence_probability"] == approximate_tightly(case["evidence_probability"])


@pytest.mark.parametrize("case", ANSWERS["timelines"], ids=lambda case: case["history"])
def test_posteriors_along_a_history(case, capsys):
    for time, causes in case["posteriors"].items():
        arguments = CASES / case["home"], "--history", CASES / case["history"], "--at", time
        answer = json.loads(run_json_command(capsys, "explain", *arguments))
        assert answer["causes"] == approximate_tightly(causes), time
        for name, alert in answer["alerts"].items():
            assert alert["posterior"] == approximate_tightly(causes[name]), time


@pytest.mark.parametrize("case", ANSWERS["timelines"], ids=lambda case: case["history"])
def test_openings(case, capsys):
    arguments = CASES / case["home"], CASES / case["history"], "--until", case["until"]
    opened = {}
    for line in map(json.loads, run_json_command(capsys, "replay", *arguments).splitlines()):
        if "/alerts/" in line["topic"]:
            opened.setdefault(line["payload"]["alert"], line)
    assert opened.keys() == {opening["alert"] for opening in case["opens"]}
    for opening in case["opens"]:
        line = opened[opening["alert"]]
        assert line["payload"]["reason"] == opening["reason"]
        assert parse_time(line["time"]) == parse_time(opening["by"])
