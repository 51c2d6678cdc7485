"""Shared by the commands of edged's own panel. The code is never an argument, which `ps` shows."""

import argparse
import json
import sys
from getpass import getpass
from typing import TYPE_CHECKING

from edged.cli.daemon_options import add_home, add_state_dir
from edged.config.panel_code import CODE_REQUIRED_MESSAGE
from edged.daemon.client import send_command
from edged.errors import InputError

if TYPE_CHECKING:
    from edged.daemon.schemas import Command


def add_panel_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "If the code is required, it is read from the terminal or standard input."
    add_home(parser)
    add_state_dir(parser)
    parser.add_argument("--json", action="store_true", help="print the reply as JSON")


def read_code(prompt: str) -> str:
    try:
        return (getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline()).strip()
    except EOFError:
        return ""


def send_panel_command(args: argparse.Namespace, command: "Command") -> int:
    try:
        reply = send_command(args.state_dir, args.home, command)
    except InputError as error:
        if str(error) != CODE_REQUIRED_MESSAGE:
            raise
        reply = send_command(args.state_dir, args.home, {**command, "code": read_code("Code: ")})
    print(json.dumps({**command, "reply": reply}) if args.json else reply)
    return 0
