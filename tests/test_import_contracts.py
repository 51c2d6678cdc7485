"""Each kind of import cycle, added to a copy of the source tree, breaks a contract."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TYPE_CHECKING_IMPORT = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import {}\n"


def import_in_both_directions(root, first_module, second_module):
    for importer, statement in (
        (first_module, f"import {second_module}\n"),
        (second_module, TYPE_CHECKING_IMPORT.format(first_module)),
    ):
        path = root / importer.replace(".", "/")
        with (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).open("a") as file:
            file.write(statement)


@pytest.mark.parametrize(
    ("contract_id", "first_module", "second_module"),
    [
        ("layers", "edged.config.first", "edged.inference.second"),
        ("siblings", "edged.config.first", "edged.config.second"),
        ("siblings", "edged.analysis.check.first", "edged.analysis.check.second"),
        ("siblings", "tests.support.first", "tests.support.second"),
        ("siblings", "benchmarks.first", "benchmarks.harness.second"),
        ("parents", "edged.inference", "edged.inference.second"),
        ("roots", "benchmarks.first", "tests.daemon.test_second"),
    ],
)
def test_cycle_closed_under_type_checking_is_reported(
    tmp_path, contract_id, first_module, second_module
):
    for package in ("edged", "tests", "benchmarks"):
        ignore = shutil.ignore_patterns("__pycache__", "*.json*", "*.yaml")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignore)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    import_in_both_directions(tmp_path, first_module, second_module)
    command = [Path(sys.executable).with_name("lint-imports"), "--contract", contract_id]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "0 kept, 1 broken" in result.stdout
    assert ".first" in result.stdout or ".second" in result.stdout
