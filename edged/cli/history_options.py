"""The options with which `learn` and `score` read a history and labels from files or the store."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from edged.cli.daemon_options import add_home_assistant_options, add_state_dir, settings_from
from edged.config.schema import Home
from edged.config.values import DAY
from edged.engine.messages import Label, Message
from edged.errors import InputError

if TYPE_CHECKING:
    from tqdm import tqdm

MAX_RECORDER_DAYS = 3650


def add_history_options(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "--history",
        type=Path,
        metavar="FILE",
        help="JSON Lines, or Home Assistant's CSV (default: the daemon's store)",
    )
    add_argument(
        "--labels", type=Path, metavar="CSV", help="start,end,cause; added to the store's own"
    )
    add_state_dir(parser)
    add_home_assistant_options(parser)
    add_argument(
        "--days",
        type=float,
        default=30,
        help="with --home-assistant: how much of its recorder's history to read (30)",
    )


def open_history(
    args: argparse.Namespace, home: Home, stored_home_name: str
) -> tuple[Iterable[Message], list[Label]]:
    from edged.analysis.history import read_history
    from edged.analysis.labels import read_labels

    labels = read_labels(args.labels, home) if args.labels else []
    messages = read_history(args.history, home) if args.history else None
    if args.home_assistant:
        messages = _read_recorder(args, home)
    if messages is not None and not args.state_dir:
        return messages, labels

    from edged.daemon.client import open_history

    reader = open_history(args.state_dir)
    name = reader.resolve_home_name(stored_home_name)
    return messages or reader.read_messages(name), reader.read_labels(name) + labels


def _read_recorder(args: argparse.Namespace, home: Home) -> Iterator[Message]:
    from edged.interop.home_assistant.history import read_recorder_history

    if args.history:
        raise InputError("use --history or --home-assistant, not both")
    if not 0 < args.days <= MAX_RECORDER_DAYS:
        raise InputError(f"--days: must be above 0 and at most {MAX_RECORDER_DAYS}")
    endpoint = settings_from(args).build_home_assistant_endpoint()
    assert endpoint
    return read_recorder_history(endpoint, home, args.days * DAY)


def track_message_progress(messages: Iterable[Message], description: str) -> "tqdm[Message]":
    """Wrap `messages` in a progress bar, which appears on a terminal after one second."""
    from tqdm import tqdm

    return tqdm(
        messages, description, unit=" messages", unit_scale=True, leave=False, delay=1, disable=None
    )


def track_stage_progress() -> "tqdm[NoReturn]":
    from tqdm import tqdm

    return tqdm(bar_format="{desc} [{elapsed}]", leave=False, delay=1, disable=None, mininterval=0)
