"""`edged drill` sends a test alert, marked as a drill, through the real delivery path."""

import argparse

from edged.cli.daemon_options import add_alert_options, send_alert_command


def configure(parser: argparse.ArgumentParser) -> None:
    add_alert_options(parser)


def run(args: argparse.Namespace) -> int:
    return send_alert_command(args, "drill")
