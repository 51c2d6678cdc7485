"""`edged test` runs a walk test, and prints each sensor as it is set off."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edged.cli.daemon_options import add_command_options, send_command_and_print_reply
from edged.cli.styles import apply_style, escape_control_characters
from edged.config.kinds import KINDS
from edged.daemon.client import find_state_dir, get_status, send_command
from edged.daemon.schemas import RunningHomeStatus, WalkTestResult
from edged.errors import InputError

POLL_INTERVAL_SECONDS = 0.5
_CRITICAL_KINDS = {kind for kind, traits in KINDS.items() if traits.is_safety_critical}


def configure(parser: argparse.ArgumentParser) -> None:
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument(
        "--for", dest="duration", default="15min", metavar="DURATION", help="at most 15min (15min)"
    )
    extent.add_argument("--end", action="store_true", help="end a test that is running elsewhere")
    add_command_options(parser)


def run(args: argparse.Namespace) -> int:
    """Return 0 if every sensor was set off, and 1 otherwise."""
    if args.end:
        return send_command_and_print_reply(args, "", {"action": "test", "for": "0s"})
    state_dir = find_state_dir(args.state_dir)
    # A walk test weakens protection, so it must not outlast a closed terminal.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    reply = send_command(state_dir, args.home, {"action": "test", "for": args.duration})
    try:
        with suppress(KeyboardInterrupt):
            _print_progress(f"{reply[0].upper()}{reply[1:]}.")
            _print_progress("Set off each sensor in turn. Ctrl-C ends the test.\n")
            _follow_test(state_dir, args.home)
    finally:
        with suppress(InputError):  # the test has already ended
            send_command(state_dir, args.home, {"action": "test", "for": "0s"})
    home = _get_home_status(state_dir, args.home)
    tested = home["walk_test"]["tested"] if home["walk_test"] else []
    untested = [name for name in _list_testable(home) if name not in tested]
    if args.json:
        print(json.dumps(WalkTestResult(tested=tested, untested=untested)))
    else:
        print(f"\n{len(tested)} of {len(tested) + len(untested)} sensors were tested.")
        _print_untested(home, untested)
    return 1 if untested else 0


def _follow_test(state_dir: Path, home_name: str | None) -> None:
    """Return when the test ends or every sensor has been set off and no detector still sounds."""
    printed_count = 0
    while test := (home := _get_home_status(state_dir, home_name))["walk_test"]:
        for name in test["tested"][printed_count:]:
            printed_count += 1
            progress = f"{printed_count}/{len(_list_testable(home))}"
            _print_progress(
                f"[x] {escape_control_characters(_format_sensor(home, name))}  {progress}"
            )
        # An alarm that outlasted the test could open an incident by its threshold.
        is_sounding = any(
            sensor["reading"] == "alarm" and sensor["kind"] in _CRITICAL_KINDS
            for sensor in home["sensors"].values()
        )
        is_complete = set(_list_testable(home)).issubset(test["tested"]) and not is_sounding
        if is_complete or not test["until"]:
            return
        time.sleep(POLL_INTERVAL_SECONDS)


def _list_testable(home: RunningHomeStatus) -> list[str]:
    """An inactivity rule is no device, so nobody can set it off."""
    return [name for name, sensor in home["sensors"].items() if sensor["kind"] != "inactivity"]


def _get_home_status(state_dir: Path, home_name: str | None) -> RunningHomeStatus:
    # The daemon accepted the command, so without `home_name` it has one home.
    return next(iter(get_status(state_dir, home_name)["homes"].values()))


def _format_sensor(home: RunningHomeStatus, name: str) -> str:
    return f"{home['sensors'][name]['name']} ({name})"


def _print_progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _print_untested(home: RunningHomeStatus, names: Iterable[str]) -> None:
    for name in names:
        status = home["sensors"][name]["status"]
        note = "" if status == "ok" else f", {status.replace('_', ' ')}"
        line = f"[ ] {_format_sensor(home, name)}: not tested{note}"
        print(apply_style("warning", escape_control_characters(line)))
