"""`edged silence` suppresses an alert for a duration."""

import argparse

from edged.cli.daemon_options import add_alert_options, send_alert_command


def configure(parser: argparse.ArgumentParser) -> None:
    add_alert_options(parser)
    parser.add_argument("duration", nargs="?", metavar="DURATION", help="the same as --for")
    parser.add_argument(
        "--for", dest="for_duration", default="10min", metavar="DURATION", help="how long (10min)"
    )


def run(args: argparse.Namespace) -> int:
    return send_alert_command(args, "silence", args.duration or args.for_duration)
