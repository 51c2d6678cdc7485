"""`edged bypass` takes a sensor out of service for a duration, or ends its bypass."""

import argparse

from edged.cli.daemon_options import add_command_options, send_command_and_print_reply


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sensor", metavar="SENSOR", help="its name in the home file, or HOME/SENSOR"
    )
    extent = parser.add_mutually_exclusive_group(required=True)
    extent.add_argument(
        "duration", nargs="?", metavar="DURATION", help="how long, such as 8h; at most 30d"
    )
    extent.add_argument("--end", action="store_true", help="put the sensor back in service now")
    add_command_options(parser)


def run(args: argparse.Namespace) -> int:
    home, _, sensor = args.sensor.rpartition("/")
    duration = "0s" if args.end else args.duration
    return send_command_and_print_reply(
        args, home, {"action": "bypass", "sensor": sensor, "for": duration}
    )
