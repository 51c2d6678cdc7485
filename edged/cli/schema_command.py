"""`edged schema` prints a JSON Schema."""

import argparse
import json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "of",
        nargs="?",
        choices=["home", "alert", "advisory", "protection"],
        default="home",
        help="which one (home)",
    )
    parser.add_argument("--json", action="store_true", help="accepted; the output is always JSON")


def run(args: argparse.Namespace) -> int:
    from edged.interop import json_schema

    builders = {
        "home": json_schema.build_home_schema,
        "alert": json_schema.build_alert_schema,
        "advisory": json_schema.build_advisory_schema,
        "protection": json_schema.build_protection_schema,
    }
    print(json.dumps(builders[args.of](), indent=2))
    return 0
