"""edged expand: print the ordinary home that a preset home stands for."""

import argparse
import json

from edged.config.load import expand_home
from edged.interop.yaml_writer import format_document


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("home", help="a home file")
    parser.add_argument("--json", action="store_true", help="print JSON instead of YAML")


def run(args: argparse.Namespace) -> int:
    data = expand_home(args.home)
    print(json.dumps(data, indent=2) if args.json else format_document(data).rstrip("\n"))
    return 0
