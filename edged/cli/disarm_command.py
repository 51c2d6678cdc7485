"""`edged disarm` disarms edged's own alarm panel."""

import argparse

from edged.cli.panel_options import add_panel_options, send_panel_command


def configure(parser: argparse.ArgumentParser) -> None:
    add_panel_options(parser)


def run(args: argparse.Namespace) -> int:
    return send_panel_command(args, {"action": "disarm"})
