"""`edged demo` plays a scripted day to the real daemon."""

import argparse
from importlib.util import find_spec

from edged.cli.styles import apply_style
from edged.cli.web_command import validate_web_options
from edged.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It takes under a minute, stays on loopback and leaves nothing behind."
    parser.add_argument("--web", action="store_true", help="serve the web console, until Ctrl-C")
    parser.add_argument("--port", type=int, default=8099, help="with --web, its port (8099)")


def run(args: argparse.Namespace) -> int:
    if not (find_spec("amqtt") and find_spec("aiosmtpd")):
        raise InputError(
            "the demo needs more packages: in edged's checkout, run pip install '.[demo]'"
        )

    if args.web:
        validate_web_options(args.port)
        from edged.demo.web_runner import run_web_demo

        run_web_demo(args.port, lambda line: print(line, flush=True))
        return 0

    from edged.demo.runner import run_demo

    if not run_demo(lambda tone, text: print(apply_style(tone, text), flush=True)):
        return 130
    print(
        "\nA smoke alarm that sounds for a minute alerts whatever the odds, and edged never"
        "\nreplaces or hushes a certified alarm. For your own home, start with: edged init"
    )
    return 0
