"""`edged ack` stops the reminders of an open incident."""

import argparse
import os

from edged.cli.daemon_options import add_alert_options, send_command_and_print_reply


def configure(parser: argparse.ArgumentParser) -> None:
    add_alert_options(parser)
    parser.add_argument("--by", metavar="NAME", help="who acknowledges (your login name)")


def run(args: argparse.Namespace) -> int:
    home, _, alert = args.alert.rpartition("/")
    by = args.by or os.environ.get("SUDO_USER") or os.environ.get("USER") or "command line"
    return send_command_and_print_reply(args, home, {"action": "ack", "alert": alert, "by": by})
