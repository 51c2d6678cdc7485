"""The precedence and validation of settings."""

import pytest

from edged.daemon.settings import load_settings
from edged.errors import InputError


def test_options_override_variables_which_override_the_file(tmp_path, monkeypatch):
    (file := tmp_path / "edged.env").write_text(
        "EDGED_PREFIX=a\nEDGED_KEEPALIVE=7\nEDGED_USERNAME=a"
    )
    monkeypatch.setenv("EDGED_PREFIX", "b")
    monkeypatch.setenv("EDGED_USERNAME", "b")
    settings = load_settings(file, username="c")
    assert (settings.keepalive, settings.prefix, settings.username) == (7, "b", "c")


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("EDGED_BROCKER=x", "did you mean 'EDGED_BROKER'"),
        ("broker=x", ":2: write it as EDGED_BROKER"),
        ("EDGED_BROKER: x", ":2: write each setting as"),
    ],
)
def test_an_error_in_the_settings_file_is_named(tmp_path, line, expected_message):
    (file := tmp_path / "edged.env").write_text(f"TZ=UTC\n{line}\n")
    with pytest.raises(InputError, match=expected_message):
        load_settings(file)
