"""A home file with pending changes, as a validated `Home` and as text that keeps its comments."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from edged.config.load import LoadedHome, load_home_data
from edged.config.schema import Home
from edged.config.templates import REMOVE
from edged.config.validation_errors import HomeError, KeyPath
from edged.config.values import parse_number
from edged.config.yaml_document import read_document
from edged.errors import InputError
from edged.interop.yaml_writer import update_document


@dataclass(frozen=True)
class ConfigChange:
    """The new value of one key, in the notation of the home file. None removes the key."""

    path: KeyPath
    after: Any
    basis: str  # the supporting data, as text for the user
    interval: tuple[Any, Any] | None = None  # the 95% interval, in the notation of `after`
    before: Any = None

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "after": self.after,
            "basis": self.basis,
            "interval": self.interval,
            "before": self.before,
        }


@dataclass(frozen=True)
class PendingChanges:
    """`data` holds only the written keys, so the changes to a preset home become overrides."""

    text: str
    name: str
    data: dict[str, Any]
    directory: Path | None = None  # the base of `extends`
    changes: tuple[ConfigChange, ...] = ()

    @classmethod
    def from_text(cls, text: str, name: str, directory: Path | None = None) -> "PendingChanges":
        return cls(text, name, read_document(text).data, directory)

    @cached_property
    def _loaded(self) -> LoadedHome:
        return load_home_data(self.data, self.name, "the learned home", self.directory)

    @property
    def home(self) -> Home:
        return self._loaded.home

    def is_valid(self) -> bool:
        try:
            return self.home is not None
        except HomeError:
            return False

    def get(self, *path: str | int) -> Any:
        """Return the value at `path`, whether it is written or a preset or template supplies it."""
        return _get_value(self._loaded.data, path)

    def get_written(self, *path: str | int) -> Any:
        return _get_value(self.data, path)

    def with_changes(self, changes: Iterable[ConfigChange]) -> "PendingChanges":
        data, applied = self.data, []
        for change in changes:
            path, written = change.path, _get_value(data, change.path)
            is_changed = written != self.get_written(*path)
            before = parse_scalars(written if is_changed else self.get(*path))
            if before == parse_scalars(change.after):
                continue
            # Only `detects` is merged with the preset's. Any other key is overridden as a whole.
            if len(path) > 3 and path[2] != "detects" and _get_value(data, path[:3]) is None:
                data = copy_with_value(data, path[:3], self.get(*path[:3]))
            is_inherited = written is None and "extends" in data
            value = REMOVE if change.after is None and is_inherited else change.after
            data = copy_with_value(data, path, value)
            if self.home.preset and path[2:3] == ("detects",) and not _get_value(data, path[:3]):
                data = copy_with_value(data, path[:3], {})  # a sensor with no `kind` needs the key
            applied.append(replace(change, before=before))
        return replace(self, data=data, changes=(*self.changes, *applied)) if applied else self

    def get_net_changes(self) -> list[ConfigChange]:
        """Return one change for each key, relative to its original value."""
        net: dict[KeyPath, ConfigChange] = {}
        for change in self.changes:
            net[change.path] = replace(change, before=net.get(change.path, change).before)
        return [change for change in net.values() if change.before != change.after]

    def to_text(self) -> str:
        """Return the YAML. It sets `home`, which would otherwise follow the new file's name."""
        return update_document(self.text, {"home": self.name} | self.data)


def _get_value(node: Any, path: KeyPath) -> Any:
    for key in path:
        if isinstance(node, list) and isinstance(key, int):
            node = node[key]
        else:
            node = node.get(key) if isinstance(node, dict) else None
    return node


def parse_scalars(value: Any) -> Any:
    """Convert the scalars of a document, which are all read as text, to numbers and booleans."""
    if isinstance(value, dict):
        return {key: parse_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [parse_scalars(item) for item in value]
    try:
        return parse_number(value) if isinstance(value, str) else value
    except InputError:
        return {"true": True, "false": False}.get(value, value)


def copy_with_value(node: Any, path: KeyPath, value: Any) -> Any:
    """Return a copy of `node` with `path` set, so that YAML aliases of `node` are unaffected.

    A `value` of None removes the key, and each mapping that this leaves empty.
    """
    if not path:
        return value
    key = path[0]
    if isinstance(node, list):
        return [
            copy_with_value(item, path[1:], value) if i == key else item
            for i, item in enumerate(node)
        ]
    copy = dict(node or {})
    copy[key] = copy_with_value(copy.get(key), path[1:], value)
    if copy[key] is None or (copy[key] == {} and len(path) > 1):
        del copy[key]
    return copy
