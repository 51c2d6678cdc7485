import json
from pathlib import Path

import pytest

from edged.cli.main import main

CASES = Path(__file__).parents[1] / "cases"
MAPLE = CASES / "homes/maple.yaml"
TOAST = ["--history", str(CASES / "histories/toast.jsonl")]


def write_modified_home(tmp_path, *replacements):
    text = MAPLE.read_text()
    for old, new in replacements:
        text = text.replace(old, new)
    (tmp_path / "other.yaml").write_text(text)
    return str(tmp_path / "other.yaml")


def test_history_favours_home_with_matching_prior(tmp_path, capsys):
    other = write_modified_home(tmp_path, ("every: 20h", "every: 100h"))
    assert main(["compare", other, str(MAPLE), *TOAST]) == 0
    assert f"moderate evidence for {MAPLE}" in " ".join(capsys.readouterr().out.split())


def test_json_is_valid_when_history_is_impossible(tmp_path, capsys):
    other = write_modified_home(
        tmp_path,
        ("{fire: 0.85, cooking: 0.9}", "{fire: 0.85}"),
        ("{fire: 0.8, ", "{fire: 1, "),
        ("false_alarm: {every: 2y, lasts: 20s}", ""),
    )
    assert main(["compare", str(MAPLE), other, *TOAST, "--json"]) == 0
    result = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (result["favours"], result["strength"]) == (str(MAPLE), "strong")
    assert result["homes"][1]["log_likelihood"] is None
    assert main(["compare", str(MAPLE), other, *TOAST]) == 0
    assert "impossible" in capsys.readouterr().out
