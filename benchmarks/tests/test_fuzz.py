import subprocess
import sys
from pathlib import Path


def test_no_parser_crashes_or_hangs_on_mutated_input():
    # In a subprocess, which limits its own memory and time.
    command = [sys.executable, "-m", "benchmarks.fuzz", "--cases", "250"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("250 cases") == 4
