"""The `edged` command. Only the chosen subcommand's module is imported, to start quickly."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module

from edged.errors import InputError
from edged.version import __version__

# Each has a module edged.cli.NAME_command with configure(parser) and run(args) -> exit status.
COMMANDS = {
    "init": "generate a home file from the devices on a broker",
    "check": "validate homes, and show what would alert and when",
    "expand": "print a home with everything that its preset supplies",
    "run": "run the daemon",
    "web": "serve the web console",
    "demo": "watch a scripted day on an embedded broker",
    "status": "show each alert's protection, probability and sensors",
    "history": "export the running daemon's history",
    "arm": "arm the home, if it has no alarm panel of its own",
    "disarm": "disarm the home",
    "set-code": "set the code that disarms the home",
    "ack": "stop the reminders of an open incident",
    "silence": "suppress an alert for a given duration",
    "resolve": "close an incident",
    "drill": "publish a test alert, marked as a drill",
    "bypass": "take a sensor out of service for a given duration",
    "test": "run a walk test, which lists each sensor that is set off",
    "notify": "test each recipient, or list who was told",
    "label": "record what really happened, for learning",
    "explain": "explain why given or recorded readings do or do not alert",
    "replay": "run a history through the daemon's logic",
    "report": "render a home's model as one HTML page",
    "compare": "compare how well two homes fit one history",
    "suggest": "list, apply and revert fixes for alerts that were labelled false",
    "learn": "fit a home's parameters to its history",
    "score": "evaluate homes on a labelled history",
    "import": "convert Home Assistant YAML or a network file into a home",
    "schema": "print the JSON Schema of the home file or of a message",
    "completion": "print a shell completion script",
}
_ANALYSIS_COMMANDS = ("check", "compare", "expand", "explain", "learn", "replay", "report", "score")
GC_ALLOCATION_THRESHOLD = 50_000


def build_parser(
    configured_commands: Collection[str],
    parser_class: type[argparse.ArgumentParser] = argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    """Build a parser that lists all commands and has the arguments of `configured_commands`."""
    parser = parser_class(
        prog="edged",
        description="Turns MQTT sensor alarms into exact probabilities and trustworthy alerts. "
        "It supplements certified alarms and never replaces or hushes one.",
    )
    parser.add_argument("--version", action="version", version=f"edged {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in configured_commands:
            module = import_module(f"edged.cli.{name.replace('-', '_')}_command")
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def _tune_runtime(command: str) -> None:
    # The arrays are small, so a BLAS thread per core would only slow the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Otherwise pydantic reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if command in _ANALYSIS_COMMANDS:
        # These make few cycles, and most of what they allocate lives until they exit.
        gc.set_threshold(GC_ALLOCATION_THRESHOLD)
        atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    _tune_runtime(arguments[0] if arguments else "")
    args = build_parser(arguments[:1]).parse_args(arguments or ["--help"])
    try:
        exit_status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, which would raise BrokenPipeError again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"{error.filename}: {error.strerror}" if error.filename else error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return exit_status
