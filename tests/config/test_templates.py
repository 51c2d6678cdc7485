"""`extends` and `variables`."""

import json
from pathlib import Path

import pytest

from edged.config.load import expand_home, find_home_paths, home_from_data, load_home, parse_home
from edged.config.validation_errors import HomeError
from edged.daemon.home_files import load_home_files

TEMPLATE = """\
preset: residential
sensors:
  smoke:
    kind: smoke
    name: Flat {flat} smoke
    topic: block/{flat}/smoke
  floor: {kind: water, topic: 'block/{flat}/floor'}
"""
FLAT = "extends: base.yaml\nvariables: {flat: 007}\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        (path := Path(name)).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    write_file("base.yaml", TEMPLATE)
    return write_file


def get_error(path, **options):
    with pytest.raises(HomeError) as error:
        load_home(path, **options)
    return str(error.value)


def test_a_templated_home_equals_the_plain_one(write):
    path = write("flat.yaml", FLAT)
    assert load_home(path) == parse_home(TEMPLATE.replace("{flat}", "007"), "flat")
    assert home_from_data(expand_home(path)).sensors == load_home(path).sensors


def test_a_home_overrides_adds_and_removes_without_changing_its_neighbor(write):
    sensors = "sensors:\n  smoke: {room: hall}\n  floor: remove\n  co: {kind: co, topic: co}\n"
    home = load_home(write("a.yaml", FLAT + sensors))
    assert (list(home.sensors), home.sensors["smoke"].room) == (["smoke", "co"], "hall")
    neighbor = load_home(write("b.yaml", FLAT + "sensors:\n  floor:\n"))
    assert (list(neighbor.sensors), neighbor.sensors["smoke"].room) == (["smoke", "floor"], None)


def test_each_template_is_relative_to_the_file_that_names_it(write):
    write("shared/large.yaml", "extends: ../base.yaml\nhome: f{flat}\nvariables: {flat: 1}\n")
    home = load_home(write("flat.yaml", "extends: shared/large.yaml\nvariables: {flat: 2}\n"))
    assert (home.name, home.sensors["smoke"].topic) == ("f2", ("block/2/smoke",))


@pytest.mark.parametrize(
    ("template", "home", "expected"),
    [
        (TEMPLATE.replace("kind: smoke", "kind: smok"), FLAT, "base.yaml:4: sensors.smoke.kind: "),
        (TEMPLATE, FLAT + "sensors:\n  smoke: {hold: x}", "flat.yaml:4: sensors.smoke.hold: "),
        (TEMPLATE + "  s{flat}:\n    kind: x", FLAT, "base.yaml:9: sensors.s007.kind: "),
        (TEMPLATE + "\tx: 1", FLAT, "base.yaml:8: YAML does not allow a tab"),
        (TEMPLATE + "preset: residential", FLAT, "base.yaml:8: preset: duplicate"),
        (TEMPLATE, "extends: base.yaml", "base.yaml:5: sensors.smoke.name: {flat} has no value"),
        (TEMPLATE, "\nextends: bse.yaml", "flat.yaml:2: extends: bse.yaml: cannot read the file"),
        (TEMPLATE, "extends: [a, b]", "flat.yaml:1: extends: expected the path of one file"),
        (TEMPLATE, "extends: .", "not a regular file"),
        (TEMPLATE, "extend: base.yaml", "did you mean 'extends'"),
        (TEMPLATE, "extends: base.yaml\nvariables: {flat: ''}", "flat.yaml:2: variables.flat: "),
        (TEMPLATE + "variables: {flat: 0}", FLAT.replace("flat:", "flta:"), "mean 'flat'"),
        ("extends: flat.yaml", FLAT, "the templates form a cycle"),
        (TEMPLATE, "extends: flat.yaml", "the templates form a cycle"),
        (TEMPLATE, FLAT.replace("007", "'+'"), "wildcards in a topic"),
        (TEMPLATE, FLAT.replace("007", "'a/#'"), "wildcards in a topic"),
    ],
)
def test_an_error_names_its_file_and_line(write, template, home, expected):
    write("base.yaml", template)
    error = get_error(write("flat.yaml", home))
    assert expected in error
    assert "flat.yaml" in error


def parse_sensor(keys, **variables):
    text = f"variables: {json.dumps(variables)}\nsensors:\n  a: {{topic: t, {keys}}}"
    return parse_home(text).sensors["a"]


def test_other_braces_are_unchanged():
    assert (
        parse_sensor("field: '{v: a.b}.v', name: '{{flat}} {\"a\":1}'", flat=1).field
        == "{v: a.b}.v"
    )
    assert parse_sensor("name: '{{flat}} {\"a\":1}'", flat=1).name == '{{flat}} {"a":1}'
    assert parse_home("sensors: {a: {topic: 'a/{flat}'}}").sensors["a"].topic == ("a/{flat}",)


def test_a_value_stays_text():
    assert parse_sensor("name: {a}", a="{b}: [\\1]", b="x").name == "{b}: [\\1]"
    assert parse_sensor("where: \"id == '{a}'\"", a="12").where == "id == '12'"
    with pytest.raises(HomeError, match="may contain only"):
        parse_sensor("where: \"id == '{a}'\"", a="1' || 'a")


def test_no_file_outside_the_root_is_read(write):
    root = Path("homes")
    assert "outside homes" in get_error(write("homes/a.yaml", "extends: ../base.yaml"), root=root)
    assert "outside homes" in get_error(write("homes/b.yaml", "extends: ../no.yaml"), root=root)
    Path("homes/base.yaml").symlink_to("../base.yaml")
    assert "outside homes" in get_error(write("homes/c.yaml", FLAT), root=root)
    assert "outside homes" in get_error("base.yaml", root=root)
    assert parse_home(FLAT, directory=Path(), root=Path()).sensors
    with pytest.raises(HomeError, match="cannot be read here"):
        parse_home(FLAT)


def test_templates_are_not_homes_but_an_extended_home_is(write):
    write("unused.template.yaml", TEMPLATE)
    write("first.yaml", FLAT)
    write("second.yaml", "extends: first.yaml\nvariables: {flat: 2}")
    write("loop1.yaml", "extends: loop2.yaml")
    write("loop2.yaml", "extends: loop1.yaml")
    assert [path.stem for path in find_home_paths(["."])] == ["first", "loop1", "loop2", "second"]
    for arguments in ([Path()], sorted(Path().iterdir())):
        files, errors = load_home_files(arguments, ())
        assert (list(files), list(errors)) == (["first", "second"], ["loop1.yaml", "loop2.yaml"])


def test_a_reload_follows_the_template_and_keeps_the_homes_of_a_bad_one(write):
    write("flat.yaml", FLAT)
    first = load_home_files([Path()], ()).files
    assert load_home_files([Path()], first.values()).files["flat"] is first["flat"]
    write("base.yaml", TEMPLATE.replace("block/", "tower/"))
    second = load_home_files([Path()], first.values()).files
    assert second["flat"].home.sensors["smoke"].topic == ("tower/007/smoke",)
    write("base.yaml", "sensors: [")
    third = load_home_files([Path()], second.values())
    assert third.files == second
    assert "base.yaml:" in third.errors["flat.yaml"]


def test_the_example_block_loads():
    homes = map(load_home, find_home_paths([Path(__file__).parents[2] / "config/flats"]))
    assert ["carbon_monoxide" in home.alerts for home in homes][:2] == [True, False]


def test_an_extended_home_keeps_running_when_its_template_breaks(write):
    write("first.yaml", FLAT)
    write("second.yaml", "extends: first.yaml\nvariables: {flat: 2}")
    running = load_home_files([Path()], ()).files
    write("base.yaml", "sensors: [")
    assert list(load_home_files([Path()], running.values()).files) == ["first", "second"]
