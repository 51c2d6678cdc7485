"""`edged completion SHELL`: a completion script, generated from the commands' own options."""

import argparse
from pathlib import Path
from typing import Any

import shtab

from edged.cli.main import COMMANDS, build_parser


class PathCompletingParser(argparse.ArgumentParser):
    """Sets shtab's `complete` attribute on path arguments, so that no command imports shtab."""

    def add_argument(self, *args: Any, **kwargs: Any) -> argparse.Action:
        action = super().add_argument(*args, **kwargs)
        if action.metavar == "DIR":
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.type is Path or action.metavar in ("HOME", "FILE"):
            vars(action)["complete"] = shtab.FILE
        return action

    def add_argument_group(self, *args: Any, **kwargs: Any) -> Any:
        # A group only affects the layout of --help, so its arguments can go to the parser.
        group: Any = super().add_argument_group(*args, **kwargs)
        group.add_argument = self.add_argument
        return group


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)
    parser.epilog = 'To try it in this shell: eval "$(edged completion bash)"'


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(build_parser(COMMANDS, PathCompletingParser), shell=args.shell))
    return 0
