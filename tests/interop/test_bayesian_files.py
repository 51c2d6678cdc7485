"""`edged import` on Home Assistant's YAML in its common layouts."""

import json
import os
import subprocess
import sys
from textwrap import indent

import pytest

from edged.cli.main import main
from edged.config.load import load_home, parse_home

SENSOR = """\
- platform: bayesian
  name: Café open
  prior: 0.2
  observations:
    - platform: state
      entity_id: light.bar
      to_state: on
      prob_given_true: 0.8
      prob_given_false: 0.1
"""
SECTION = "binary_sensor:\n" + indent(SENSOR, "  ")
OTHERS = """\
automation: !include not_copied.yaml
http: {api_password: !secret not_copied}
recorder: {db_url: !env_var DB}
"""
LAYOUTS = {
    "a section": {"": OTHERS + SECTION},
    "a labelled section": {"": SECTION.replace("binary_sensor", "binary_sensor 2")},
    "a list": {"": SENSOR},
    "pasted with its indentation": {"": indent(SENSOR, "    ")},
    "one sensor": {"": " " + SENSOR[1:]},
    "from Windows": {"": "\ufeff" + SECTION.replace("\n", "\r\n")},
    "an include": {"": OTHERS + "binary_sensor: !include sub/b.yaml", "sub/b.yaml": SENSOR},
    "merged lists": {
        "": "binary_sensor: !include_dir_merge_list sub",
        "sub/a.yaml": "- platform: ping",
        "sub/deep/b.yaml": SENSOR,
        "sub/empty.yaml": "",
    },
    "a file each": {"": "binary_sensor: !include_dir_list sub", "sub/b.yaml": " " + SENSOR[1:]},
    "packages": {"": "homeassistant:\n  packages: !include_dir_named p", "p/bar.yaml": SECTION},
    "merged packages": {
        "": "homeassistant:\n  packages: !include_dir_merge_named p",
        "p/bar.yaml": "bar:\n" + indent(SECTION, "  "),
    },
    "a secret": {
        "": "binary_sensor: !include sub/b.yaml",
        "sub/b.yaml": SENSOR.replace("0.2", "!secret prior"),
        "secrets.yaml": "prior: 0.2\npassword: hunter2",
    },
    "an anchor": {
        "": "x: &odds {prob_given_false: 0.1}\n"
        + SECTION.replace("prob_given_false: 0.1", "<<: *odds")
    },
}


def run_import(directory, files, *options):
    for name, text in files.items():
        path = directory / (name or "configuration.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    source, out = directory / "configuration.yaml", directory / "home.yaml"
    return main(["import", str(source), "--out", str(out), *options])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_home(tmp_path, layout):
    assert run_import(tmp_path, LAYOUTS[layout]) == 0
    home = load_home(tmp_path / "home.yaml")
    assert home.causes["cafe_open"].prior == 0.2
    assert home.sensors["bar"].entity == "light.bar"
    assert "@ == 'on'" in home.sensors["bar"].field
    assert [row.chance for row in home.sensors["bar"].table] == [0.8, 0.1]
    assert "hunter2" not in (tmp_path / "home.yaml").read_text()


@pytest.mark.parametrize(("options", "base"), [((), "ha"), (("--statestream", "a/b/"), "a/b")])
def test_the_base_topic_defaults_to_the_configured_one(tmp_path, capsys, options, base):
    stream = "mqtt_statestream:\n  base_topic: ha\n  include: {domains: [sensor]}\n"
    assert run_import(tmp_path, {"": stream + SECTION}, *options, "--json") == 0
    assert load_home(tmp_path / "home.yaml").sensors["bar"].topic == (f"{base}/light/bar/state",)
    assert "filters entities" in json.loads(capsys.readouterr().out)["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no binary sensor with `platform: bayesian`"),
        (SENSOR.replace("0.2", "20%"), ":1: prior: '20%' is not a number"),
        (
            SENSOR.replace("to_state", "to_stat"),
            ":5: to_stat: unknown key for this observation; did",
        ),
        (
            SENSOR.replace("      prob_given_false: 0.1\n", ""),
            "prob_given_false: this key is required",
        ),
        (SENSOR.replace("light.bar", "light/#"), "is not of the form domain.name"),
        (SENSOR.replace("  prior", "\tprior"), "indent with spaces"),
        (SENSOR.replace("0.2", "!secret prior"), "no secrets.yaml"),
        ("binary_sensor: !include gone.yaml", "gone.yaml does not exist"),
        ("!include configuration.yaml", "include cycle"),
        ("value_template: {{ now() }}", "quotes around a template"),
        ("prior: !!float x", "not valid YAML"),
        ("[" * 50_000, "nested too deeply"),
    ],
    ids=range(12),
)
def test_an_error_is_reported_and_nothing_is_written(tmp_path, capsys, text, message):
    assert run_import(tmp_path, {"": text}) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "home.yaml").exists()


def test_without_out_the_home_is_printed_in_any_locale(tmp_path):
    (path := tmp_path / "bayesian.yaml").write_bytes(SENSOR.encode())
    command = [sys.executable, "-m", "edged", "import", path]
    text = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Café" in text.decode()
    assert "cafe_open" in parse_home(text).alerts


def test_json_result_keys(tmp_path, capsys):
    assert run_import(tmp_path, {"": SENSOR}, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert list(result) == ["out", "causes", "sensors", "alerts", "notes"]
    assert main(["import", str(tmp_path / "configuration.yaml"), "--json"]) == 0
    assert "cafe_open" in parse_home(json.loads(capsys.readouterr().out)["text"]).causes


def test_an_existing_file_is_not_overwritten(tmp_path, capsys):
    assert run_import(tmp_path, {"": SENSOR, "home.yaml": "mine"}) == 2
    assert "never overwrites" in capsys.readouterr().err
    assert (tmp_path / "home.yaml").read_text() == "mine"
