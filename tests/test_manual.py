"""Checks the manual's links, runs its examples, and checks that it covers every key and command."""

import json
import re
from pathlib import Path

import pytest
import yaml

import edged
from edged.cli.main import COMMANDS, main
from edged.config import schema
from edged.config.yaml_document import read_document
from edged.engine.payloads import AdvisoryPayload, AlertPayload

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted([*ROOT.glob("benchmarks/*.md"), *ROOT.glob("docs/*.md")]),
]


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def find_code_blocks(text, language):
    code_blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert code_blocks, f"no {language} code block"
    return code_blocks


def parse_yaml_example(text):
    [example] = find_code_blocks(text, "yaml")
    return read_document(example).data


DEVICE_INTRODUCTION, *DEVICE_SECTIONS = read_page("devices.md").split("\n## ")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_link_targets_exist(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target_path = path.parent / target if target else path
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_readme_links_to_every_page():
    readme = read_page("../README.md")
    assert [path for path in ROOT.glob("docs/*.md") if f"(docs/{path.name})" not in readme] == []


@pytest.mark.parametrize("page_name", ["home-file.md", "../README.md"])
def test_example_homes_load(page_name):
    for example in find_code_blocks(read_page(page_name), "yaml"):
        assert edged.parse_home(example).alerts


@pytest.mark.parametrize(
    "code",
    find_code_blocks(read_page("python.md"), "python"),
    ids=["query", "engine", "likelihood"],
)
def test_python_examples_print_the_documented_output(code, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)


def test_model_examples_give_the_documented_posteriors(capsys):
    rows = re.findall(r"^\| `(.+)` \| ([\d.]+%) \|$", read_page("model.md"), re.M)
    assert rows
    for readings, expected in rows:
        assert main(["explain", str(ROOT / "config/house.yaml"), *readings.split()]) == 0
        assert re.findall(r"^  fire +(\S+)$", capsys.readouterr().out, re.M) == [expected]


def test_check_example_matches_the_output(capsys):
    example_lines = find_code_blocks(read_page("analysis.md"), "text")[0].splitlines()
    assert main(["check", str(ROOT / "config/house.yaml")]) == 0
    output_lines = capsys.readouterr().out.splitlines()
    assert [line for line in example_lines if line not in output_lines] == []


@pytest.mark.parametrize("section", DEVICE_SECTIONS, ids=lambda section: section.split("\n")[0])
def test_device_examples_give_the_documented_readings(section):
    example = parse_yaml_example(section)
    home = edged.home_from_data(parse_yaml_example(DEVICE_INTRODUCTION) | example)
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \| (\w+) \| (\w+) \|$", section, re.M)
    assert {row[2] for row in rows} == {name for entries in example.values() for name in entries}
    messages = []
    for timestamp, (topic, payload, name, expected) in enumerate(rows):
        messages.append(edged.Message(timestamp, topic, payload.encode(), False))
        result = edged.believed_at(home, messages)
        actual = result.health if expected == "offline" else result.readings | result.context
        assert actual[name] == expected, (topic, payload)


def test_import_example_gives_the_documented_posterior(tmp_path):
    page = read_page("home-assistant.md")
    input_path, output_path = tmp_path / "configuration.yaml", tmp_path / "bed.yaml"
    input_path.write_text(find_code_blocks(page, "yaml")[0])
    assert main(["import", str(input_path), "--out", str(output_path)]) == 0
    result = edged.what_if(edged.load_home(output_path), {"bedroom": "alarm", "bed_kg": "alarm"})
    assert f"in_bed: {result.causes['in_bed']:.0%}" in page


def test_phone_notifications_request_immediate_delivery():
    [recipe] = find_code_blocks(read_page("recipes.md"), "yaml")
    options = [
        action["data"]["data"]
        for automation in yaml.safe_load(recipe)
        for action in automation["actions"]
        if action.get("action", "").startswith("notify.")
    ]
    assert [(option["ttl"], option["priority"]) for option in options] == [(0, "high")] * 3


def test_every_home_key_is_documented():
    models = schema.Home, schema.Cause, schema.Sensor, schema.Context, schema.Alert
    keys = {field.alias or key for model in models for key, field in model.model_fields.items()}
    assert [key for key in keys if f"`{key}`" not in read_page("home-file.md")] == []


def test_the_notifications_page_has_a_valid_example_and_every_key():
    page = read_page("notifications.md")
    home = read_document((ROOT / "config/house.yaml").read_bytes()).data
    assert edged.home_from_data(home | parse_yaml_example(page)).actions
    models = schema.Recipient, schema.Action, schema.Verify
    assert [key for model in models for key in model.model_fields if f"`{key}`" not in page] == []


def test_every_command_is_documented():
    command_table = read_page("getting-started.md").split("## All commands")[1]
    assert [name for name in COMMANDS if f"`edged {name}" not in command_table] == []


def test_example_alert_and_advisory_have_every_required_field():
    examples = find_code_blocks(read_page("alerts.md"), "json")
    for example, payload_type in zip(examples, (AlertPayload, AdvisoryPayload), strict=True):
        assert json.loads(example).keys() == payload_type.__required_keys__
