"""Records the JSON output of each line of commands.txt that expected.jsonl.gz lacks.

    PYTHONPATH=CHECKOUT python tests/pinned/record.py [COMMAND_PREFIX ...]

A command that starts with a given prefix is recorded again. Do that only for an intended
change of behaviour. The first recording is from release 38c66ba. The homes and histories are
copies, so that the examples can change; those named random_* came from seeded generators.
"""

import contextlib
import gzip
import io
import json
import sys
from pathlib import Path

from edged.cli.main import main

DIRECTORY = Path(__file__).resolve().parent
EXPECTED_PATH = DIRECTORY / "expected.jsonl.gz"
COMMANDS = (DIRECTORY / "commands.txt").read_text().splitlines()


def run_command(command):
    """Return the parsed output of `edged COMMAND --json`; for `replay`, a list of messages."""
    with contextlib.chdir(DIRECTORY), contextlib.redirect_stdout(io.StringIO()) as stdout:
        exit_status = main([*command.split(), "--json"])
    assert exit_status == 0, f"`edged {command}` exited with status {exit_status}"
    if command.startswith("replay"):
        return [json.loads(line) for line in stdout.getvalue().splitlines()]
    return json.loads(stdout.getvalue())


def load_expected_outputs():
    return dict(map(json.loads, gzip.decompress(EXPECTED_PATH.read_bytes()).splitlines()))


def record_outputs(prefixes):
    outputs = load_expected_outputs() if EXPECTED_PATH.exists() else {}
    for command in COMMANDS:
        if command not in outputs or command.startswith(prefixes):
            outputs[command] = run_command(command)
    lines = (json.dumps([command, outputs[command]]) + "\n" for command in COMMANDS)
    EXPECTED_PATH.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    record_outputs(tuple(sys.argv[1:]))
