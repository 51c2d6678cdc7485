import sys
from pathlib import Path

import pytest

from edged.cli.main import main

CASES = Path(__file__).parents[1] / "cases"
MAPLE = str(CASES / "homes/maple.yaml")


def test_labels_add_score_section(tmp_path):
    labels, out = tmp_path / "labels.csv", tmp_path / "maple.html"
    labels.write_text("start,end,cause\n2027-01-04T12:10:00Z,2027-01-04T12:15:00Z,fire\n")
    options = ["--history", str(CASES / "histories/pan_fire.jsonl"), "--labels", str(labels)]
    assert main(["report", MAPLE, "--out", str(out), *options]) == 0
    page = out.read_text(encoding="utf-8")
    assert "<td>1 of 1</td>" in page
    for title in ("Trade-off", "Time to detect", "Calibration"):
        assert page.count(f'alt="{title}"') == 1


def test_missing_matplotlib_error_names_extra(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["report", MAPLE, "--out", str(tmp_path / "page.html")]) == 2
    assert "`report` extra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("out", "options", "expected_error"),
    [
        ("home.yaml", [], "must end in .html"),
        ("gone/page.html", [], "does not exist"),
        ("page.html", ["--labels", "labels.csv"], "need --history"),
        ("page.html", ["--history", "gone.jsonl"], "gone.jsonl"),
    ],
)
def test_invalid_arguments_write_no_file(tmp_path, capsys, out, options, expected_error):
    assert main(["report", MAPLE, "--out", str(tmp_path / out), *options]) == 2
    assert expected_error in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
