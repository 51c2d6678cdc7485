import json
from pathlib import Path

import pytest

from edged.cli.main import main

HOMES = Path(__file__).parents[1] / "cases/homes"
SMOKE = (HOMES / "smoke.yaml").read_text()


def test_output_lists_alerting_sensors_and_delays(capsys):
    assert main(["check", str(HOMES / "maple.yaml")]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "fire: opens at 5%, backstop 1min" in lines
    assert "kitchen_heat stove=on 29% at once" in lines
    assert "back_door + camera_person mode=armed_away 13% after 30s" in lines
    assert "mode=armed_away 1 in 12 years 1 in 80 years 58%" in lines


@pytest.mark.parametrize("options", [[], ["--validate-only"]])
def test_invalid_homes_are_reported_with_valid_ones(tmp_path, capsys, options):
    (tmp_path / "a.yaml").write_text(SMOKE.replace("fire: 0.999", "fier: 0.999"))
    (tmp_path / "b.yaml").write_text(SMOKE)
    (tmp_path / "c.yaml").write_text("home: b\n" + SMOKE)
    (tmp_path / "empty").mkdir()
    paths = [tmp_path, tmp_path / "empty", tmp_path / "gone.yaml"]
    assert main(["check", *options, *map(str, paths)]) == 2
    out, err = capsys.readouterr()
    assert "b is valid" in out
    assert ("at once" in out) == (not options)
    for expected_text in (
        "a.yaml:9",
        "did you mean 'fire'",
        "also named 'b'",
        "no .yaml",
        "gone.yaml",
    ):
        assert expected_text in err


def test_json_includes_valid_and_invalid_homes(tmp_path, capsys):
    (tmp_path / "bad.yaml").write_text("causes: [")
    assert main(["check", "--json", str(HOMES), str(tmp_path)]) == 2
    homes = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["homes"]
    by_name = {Path(home["file"]).stem: home for home in homes}
    assert not by_name["bad"]["ok"] and by_name["bad"]["problems"][0]["message"]
    (scenario,) = by_name["smoke"]["alerts"]["fire"]["alone"]
    assert scenario["posterior"] == pytest.approx(0.0197676, abs=1e-7)
    assert (scenario["after"], scenario["reason"]) == (0, "threshold")


def test_homes_with_equal_models_are_analysed_once(tmp_path, capsys):
    (tmp_path / "a.yaml").write_text(SMOKE)
    (tmp_path / "b.yaml").write_text(SMOKE.replace("home/detector", "other"))
    (tmp_path / "c.yaml").write_text(SMOKE.replace("0.01}", "0.5}"))
    assert main(["check", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert out.count("The same model as") == out.count("can never open") == 1


def test_warning_fails_only_with_strict():
    path = str(HOMES / "yield.yaml")
    assert (main(["check", path]), main(["check", "--strict", path])) == (0, 1)


WATER_HOME = """
causes: {leak_at_sink: {every: 50y}, leak_at_bath: {every: 50y}}
sensors:
  sink: {kind: water, topic: sink, detects: {leak_at_sink: 0.9}, false_alarm: {every: 10y}}
  bath: {kind: water, topic: bath, detects: {leak_at_bath: 0.9}, false_alarm: {every: 1d}}
"""


@pytest.mark.parametrize(
    ("alert", "exit_status"),
    [
        ("event: leak_at_sink", 2),
        ("event: [leak_at_sink, leak_at_bath]", 2),
        ("event: [leak_at_sink, leak_at_bath], backstop: 90s", 0),
    ],
)
def test_water_sensor_that_can_open_no_incident_is_an_error(tmp_path, capsys, alert, exit_status):
    (path := tmp_path / "home.yaml").write_text(
        f"{WATER_HOME}alerts: {{leak: {{threshold: 5%, {alert}}}}}"
    )
    assert main(["check", str(path)]) == exit_status
    output, error = capsys.readouterr()
    assert ("any water sensor" in output) == (exit_status == 0)
    assert ("bath can open no incident" in error, "sensors.sink" in error) == (
        exit_status == 2,
        False,
    )
    assert main(["check", "--validate-only", str(path)]) == 0


def test_many_homes_get_a_line_each_with_errors_and_warnings_first(tmp_path, capsys):
    for name in "abc":
        (tmp_path / f"{name}.yaml").write_text(SMOKE)
    (tmp_path / "d.yaml").write_text(SMOKE.replace("0.01}", "0.5}"))
    (tmp_path / "e.yaml").write_text("causes: [")
    assert main(["check", str(tmp_path)]) == 2
    lines = capsys.readouterr().out.replace(f"{tmp_path}/", "").splitlines()
    assert [line for line in lines if ".yaml" in line][:3] == [
        "e.yaml: 1 error",
        "d.yaml: 1 warning",
        "a.yaml: a is valid",
    ]


def test_home_from_the_previous_init_is_told_to_upgrade(capsys):
    assert main(["check", "--strict", str(HOMES.parent / "legacy_homes/flat.yaml")]) == 1
    assert "init --upgrade" in " ".join(capsys.readouterr().out.split())


def test_sensors_that_alert_in_pairs_are_not_said_to_never_alert_alone(capsys):
    main(["check", str(HOMES.parent / "legacy_homes/pets.yaml")])
    output = " ".join(capsys.readouterr().out.split())
    assert "one trip of a contact" in output and "contacts alone" not in output
