"""`edged status` shows the state of the running daemon, once or continuously."""

import argparse
import json
import sys
import time
from pathlib import Path

from edged.cli.daemon_options import add_home, add_state_dir
from edged.cli.status_view import format_overview, format_status
from edged.cli.styles import Line, apply_style
from edged.daemon.client import find_state_dir, get_status, get_summaries
from edged.errors import InputError

MAX_DETAILED_HOME_COUNT = 3


def configure(parser: argparse.ArgumentParser) -> None:
    output_mode = parser.add_mutually_exclusive_group()
    output_mode.add_argument(
        "-w", "--watch", action="store_true", help="keep it up to date; q quits"
    )
    output_mode.add_argument("--json", action="store_true", help="print everything as JSON")
    add_home(parser)
    add_state_dir(parser)


def run(args: argparse.Namespace) -> int:
    state_dir = find_state_dir(args.state_dir)
    if args.json:
        print(json.dumps(get_status(state_dir, args.home), indent=2))
    elif not args.watch:
        print("\n".join(apply_style(*line) for line in _fetch_lines(state_dir, args.home)))
    else:
        get_status(state_dir, args.home, include_homes=False)  # fails if edged is not running
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise InputError("--watch needs a terminal; in a script, use edged status --json")

        from edged.cli.live_screen import show_live_screen

        def fetch_lines() -> list[Line]:
            try:
                return _fetch_lines(state_dir, args.home)
            except InputError as error:
                return [Line("alert", f"{error}. Still trying.")]

        show_live_screen(fetch_lines)
    return 0


def _fetch_lines(state_dir: Path, home: str | None) -> list[Line]:
    if not home and len(summaries := get_summaries(state_dir)) > MAX_DETAILED_HOME_COUNT:
        return format_overview(get_status(state_dir, include_homes=False), summaries)
    return format_status(get_status(state_dir, home), time.time())
