"""`edged completion`, in a real bash."""

import shlex
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def script():
    command = [sys.executable, "-m", "edged", "completion", "bash"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("edged sta", ["status"]),
        ("edged status --wa", ["--watch"]),
        ("edged schema al", ["alert"]),
        ("edged run ma", ["maple.yaml"]),
        ("edged run --state-dir sta", ["state"]),
    ],
)
def test_bash_completes(script, tmp_path, command_line, expected):
    (tmp_path / "maple.yaml").touch()
    (tmp_path / "stale.txt").touch()
    (tmp_path / "state").mkdir()
    completion_call = f"""
        COMP_WORDS=({command_line}) COMP_CWORD={len(command_line.split()) - 1}
        COMP_LINE={shlex.quote(command_line)}
        _shtab_edged
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(
        ["bash"], input=script + completion_call, capture_output=True, text=True, cwd=tmp_path
    )
    assert result.stdout.split() == expected
