"""`edged arm` arms edged's own alarm panel."""

import argparse

from edged.cli.panel_options import add_panel_options, send_panel_command


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mode", choices=["away", "home", "night"], help="away has an exit delay")
    add_panel_options(parser)


def run(args: argparse.Namespace) -> int:
    return send_panel_command(args, {"action": "arm", "mode": args.mode})
