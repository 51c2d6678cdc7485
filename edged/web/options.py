"""What the console is started with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edged.daemon.settings import Settings


class Scene(NamedTuple):
    """A button of the demo."""

    title: str
    description: str
    play: Callable[[], None]  # returns at once


@dataclass(frozen=True)
class ConsoleOptions:
    state_dir: Path  # the daemon's
    data_dir: Path  # for the password's hash and the sessions
    settings: Settings  # the broker on which to find devices
    config_dir: Path | None = None  # None confines each home to the directory of its file
    host: str = "127.0.0.1"
    port: int = 8099
    path_prefix: str = ""  # empty, or with a leading and no trailing slash
    allowed_hosts: frozenset[str] = frozenset()
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    scenes: Mapping[str, Scene] = field(default_factory=dict)
