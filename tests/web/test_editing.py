"""Editing a home file without seeing its secrets, and the preview of an edit."""

import pytest

from edged.analysis.change_preview import find_protection_reductions
from edged.config.load import parse_home
from edged.config.validation_errors import HomeError
from edged.demo.web_scenes import read_home_text
from edged.errors import InputError
from edged.interop.home_editor import ConflictError, HomeEditor

HOME = """\
# A comment.
preset: residential
sensors:
  smoke: {kind: smoke, topic: hall/smoke}
recipients:
  owner:
    url: URL
"""
URLS = [
    "json://127.0.0.1/SECRET",
    "'json://127.0.0.1/a b,SECRET'  # was json://127.0.0.1/SECRET",
    '"json:\\/\\/127.0.0.1/SECRET"',
    '"json://127.0.0.1/\\\n      SECRET"',
    ">-\n      json://127.0.0.1/SECRET",
    "&first json://127.0.0.1/SECRET\n  other: {url: *first}",
]


def open_editor(directory, url=URLS[0], encode=str.encode):
    (path := directory / "homes/home.yaml").parent.mkdir(exist_ok=True)
    path.write_bytes(encode(HOME.replace("URL", url)))
    return HomeEditor(path, path.parent, "home")


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_secret_is_hidden_and_survives_an_edit(tmp_path, url, encode):
    editor = open_editor(tmp_path, url, encode)
    original, masked = editor.path.read_bytes(), editor.get_masked_text()
    editor.path.chmod(0o600)
    assert "SECRET" not in masked
    editor.save(editor.build_draft(masked.replace("hall/", "attic/")))
    assert editor.path.read_bytes() == original.replace(b"hall/", b"attic/")
    assert editor.previous_path.read_bytes() == original
    assert {path.stat().st_mode & 0o777 for path in editor.path.parent.iterdir()} == {0o600}


@pytest.mark.parametrize("url", URLS[:2])
def test_secret_is_hidden_in_a_file_that_is_not_yaml(tmp_path, url):
    assert "SECRET" not in open_editor(tmp_path, f"{url}\n[").get_masked_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("kind: smoke,", "kind: smoke, name: 'hidden://1',"),
        ("hidden://1", "hidden://1?to=other"),
        ("hidden://1", "&url hidden://1\n    name: *url"),
        ("  owner:", "  hidden://1 :"),
        ("hidden://1", "hidden://7"),
    ],
)
def test_placeholder_cannot_be_moved_or_extended(tmp_path, old, new):
    editor = open_editor(tmp_path)
    with pytest.raises(InputError) as error:
        editor.build_draft(editor.get_masked_text().replace(old, new))
    assert "SECRET" not in str(error.value)


def test_recipient_can_be_renamed_or_given_a_new_url(tmp_path):
    editor = open_editor(tmp_path)
    text = (
        editor.get_masked_text().replace("owner", "sam") + "  kim: {url: 'json://127.0.0.1/kim'}\n"
    )
    recipients = editor.build_draft(text).home.recipients
    urls = {name: recipient.url.get_secret_value() for name, recipient in recipients.items()}
    assert urls == {"sam": URLS[0], "kim": "json://127.0.0.1/kim"}


@pytest.mark.parametrize("name", ["../outside.yaml", "link.yaml", "{directory}/outside.yaml"])
@pytest.mark.parametrize("template", ["extends: {}\n", "  other:\n    url_file: {}\n"])
def test_edit_cannot_name_a_file_outside_the_directory(tmp_path, name, template):
    editor = open_editor(tmp_path)
    (tmp_path / "outside.yaml").write_text("pets: true\n")
    (tmp_path / "homes/link.yaml").symlink_to(tmp_path / "outside.yaml")
    with pytest.raises(HomeError, match=r"outside|inside"):
        editor.build_draft(
            editor.get_masked_text() + template.format(name.format(directory=tmp_path))
        )


def test_concurrent_edit_is_not_overwritten(tmp_path):
    editor = open_editor(tmp_path)
    draft = editor.build_draft(editor.get_masked_text() + "pets: true\n")
    editor.path.write_text(other := editor.text + "# somebody else\n")
    with pytest.raises(ConflictError):
        editor.save(draft)
    with pytest.raises(ConflictError):
        editor.add_recipient("Kim", "json://127.0.0.1/kim", "")
    assert editor.path.read_text() == other
    assert list((tmp_path / "homes/secrets").iterdir()) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("  washer:", "  # washer:", "Washing machine is no longer watched."),
        ("zigbee2mqtt/Sink", "zigbee2mqtt/Snk", "Under the sink is read differently."),
        ("url_file: owner", "url_file: owner, alerts: [leak]", "Sam is no longer told of"),
        ("after: 3min", "after: 9min", "Alex next door is told only after 9 minutes."),
        ("placement: window", "placement: interior", "Lounge window"),
        ("backstop: 60s", "backstop: 30s", None),
        ("name: Sam", "name: Kim", None),
    ],
)
def test_reduction_of_protection_is_named(old, new, expected):
    text = read_home_text()
    reductions = find_protection_reductions(parse_home(text), parse_home(text.replace(old, new)))
    assert any(expected in line for line in reductions) if expected else reductions == []
