"""`edged label` records the ground truth of an incident or a time interval."""

import argparse
import csv
import sys

from pydantic_core import to_json

from edged.cli.daemon_options import add_home, add_state_dir, send_command_and_print_reply
from edged.daemon.client import open_history
from edged.daemon.schemas import Command, LabelResult
from edged.engine.times import format_time, parse_time
from edged.errors import InputError

_VERDICTS = {"real": True, "true": True, "false": False}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Examples: `edged label fire cooking` for the latest fire incident; "
        "`edged label cooking --start 2027-01-04T18:30 --end 2027-01-04T18:50` for any time."
    )
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="an alert or HOME/ALERT; with --start, a cause")
    add("verdict", nargs="?", metavar="WHAT", help="real, false, or the cause that it was")
    add("--start", metavar="TIME", help="ISO 8601 (default: the alert's latest incident)")
    add("--end", metavar="TIME", help="ISO 8601 (default: now)")
    add("--list", action="store_true", help="print the stored labels as CSV")
    add("--json", action="store_true", help="print JSON")
    add_home(parser)
    add_state_dir(parser)


def run(args: argparse.Namespace) -> int:
    if args.list:
        return _list_labels(args)
    if not args.name:
        raise InputError("give an alert and a verdict, as in `edged label fire cooking`, or --list")
    home, _, name = args.name.rpartition("/")
    command = _build_command(name, args)
    exit_status = send_command_and_print_reply(args, home, command)
    if command.get("real") is False and not args.json:
        print("`edged suggest HOME_FILE` shows what would stop such alerts.", file=sys.stderr)
    return exit_status


def _build_command(name: str, args: argparse.Namespace) -> Command:
    command: Command
    if args.verdict is None:
        if not args.start:
            raise InputError(f"say what {name} was: real, false or a cause; or give --start")
        command = {"action": "label", "cause": name}
    elif (is_real := _VERDICTS.get(args.verdict.casefold())) is not None:
        command = {"action": "label", "alert": name, "real": is_real}
    else:
        command = {"action": "label", "alert": name, "cause": args.verdict}
    if args.end and not args.start:
        raise InputError("--end needs --start")
    # Converted to UTC here, because the daemon's time zone may differ from the caller's.
    if args.start:
        command["start"] = format_time(parse_time(args.start))
    if args.end:
        command["end"] = format_time(parse_time(args.end))
    return command


def _list_labels(args: argparse.Namespace) -> int:
    if args.name or args.start or args.end:
        raise InputError("--list prints every label; leave out the name and the times")
    history = open_history(args.state_dir)
    rows = [
        LabelResult(start=format_time(start), end=format_time(end), cause=cause)
        for start, end, cause in history.read_labels(history.resolve_home_name(args.home))
    ]
    if args.json:
        print(to_json(rows).decode())
    else:
        writer = csv.DictWriter(sys.stdout, ["start", "end", "cause"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return 0
