"""Reads Home Assistant's YAML configuration, resolving includes and secrets only on demand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from edged.errors import InputError
from edged.interop.files import read_text

MAX_INCLUDE_DEPTH = 20
_HINTS = {
    r"'\t'": "; indent with spaces, not tabs",
    "unhashable key": "; put quotes around a template",
}


class LocatedMapping(dict[Any, Any]):
    """A mapping whose `location` is its file and line number."""

    location = ""


@dataclass(frozen=True)
class _TaggedValue:
    tag: str
    argument: str
    file: Path
    line: int


class _Loader(yaml.SafeLoader):
    """Disables implicit typing, so that `to_state: on` stays "on"."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    file: Path

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Without this, merges of merges double in size at each level.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


def _construct_mapping(loader: _Loader, node: yaml.MappingNode) -> LocatedMapping:
    mapping = LocatedMapping(loader.construct_mapping(node, deep=True))
    mapping.location = f"{loader.file}:{node.start_mark.line + 1}"
    return mapping


def _construct_tagged(loader: _Loader, tag: str, node: yaml.Node) -> _TaggedValue:
    argument = node.value if isinstance(node.value, str) else ""
    return _TaggedValue(tag, argument, loader.file, node.start_mark.line + 1)


_Loader.add_constructor("tag:yaml.org,2002:map", _construct_mapping)
_Loader.add_multi_constructor("!", _construct_tagged)


class Configuration:
    """A configuration.yaml, a package, a list of binary sensors, or a single binary sensor."""

    def __init__(self, path: Path) -> None:
        self._files: dict[Path, object] = {}
        self._root = self.resolve(self._load_file(path))

    def find_bayesian_sensors(self) -> list[LocatedMapping]:
        entries = [] if self._is_package(self._root) else self.resolve_list(self._root)
        for package in self._iterate_packages():
            for key, value in package.items():
                if re.fullmatch(r"binary_sensor( .+)?", str(key)):
                    entries += self.resolve_list(value)
        mappings = {id(entry): entry for entry in entries if isinstance(entry, LocatedMapping)}
        return [
            entry
            for entry in mappings.values()
            if self.resolve(entry.get("platform")) == "bayesian"
        ]

    def find_statestream(self) -> LocatedMapping | None:
        for package in self._iterate_packages():
            if isinstance(mapping := self.resolve(package.get("mqtt_statestream")), LocatedMapping):
                return mapping
        return None

    def resolve_list(self, value: object) -> list[object]:
        """Resolve `value` as a list. As in Home Assistant, a single item is a list of one."""
        value = self.resolve(value)
        items = value if isinstance(value, list) else [] if value is None else [value]
        return [self.resolve(item) for item in items]

    def resolve(self, value: object, depth: int = 0) -> object:
        if not isinstance(value, _TaggedValue):
            return value
        location = f"{value.file}:{value.line}: !{value.tag} {value.argument}"
        if depth > MAX_INCLUDE_DEPTH:
            raise InputError(f"{location}: include cycle, or depth above {MAX_INCLUDE_DEPTH}")
        if value.tag == "secret":
            return self.resolve(self._resolve_secret(value, location), depth + 1)
        if not value.tag.startswith("include"):
            raise InputError(f"{location}: unsupported tag; replace it with its value")
        target = value.file.parent / value.argument
        if not (target.is_file() if value.tag == "include" else target.is_dir()):
            raise InputError(f"{location}: {target} does not exist; copy it to that path")
        if value.tag == "include":
            return self.resolve(self._load_file(target), depth + 1)
        contents = {
            file: self.resolve(self._load_file(file), depth + 1)
            for file in sorted(target.rglob("*.yaml"))
            if file.name != "secrets.yaml"
            and not any(part.startswith(".") for part in file.relative_to(target).parts)
        }
        return _combine_directory(value.tag, contents)

    @staticmethod
    def _is_package(value: object) -> bool:
        return isinstance(value, LocatedMapping) and "platform" not in value

    def _iterate_packages(self) -> Iterator[LocatedMapping]:
        if not isinstance(root := self._root, LocatedMapping):
            return
        yield root
        core = self.resolve(root.get("homeassistant"))
        packages = self.resolve(core.get("packages")) if isinstance(core, LocatedMapping) else None
        # A file for !include_dir_merge_named has package names as its top-level keys.
        named_packages = [value for value in root.values() if self._is_package(value)]
        for package in [
            *(packages.values() if isinstance(packages, dict) else []),
            *named_packages,
        ]:
            if isinstance(package := self.resolve(package), LocatedMapping):
                yield package

    def _resolve_secret(self, secret: _TaggedValue, location: str) -> object:
        for directory in secret.file.absolute().parents:
            if (file := directory / "secrets.yaml").is_file():
                secrets = self._load_file(file)
                if isinstance(secrets, LocatedMapping) and secret.argument in secrets:
                    return secrets[secret.argument]
            if (directory / "configuration.yaml").is_file():
                break
        raise InputError(f"{location}: no secrets.yaml in this or a parent directory has that key")

    def _load_file(self, path: Path) -> object:
        if (resolved_path := path.resolve()) not in self._files:
            self._files[resolved_path] = _parse_file(path)
        return self._files[resolved_path]


def _parse_file(path: Path) -> object:
    text = read_text(path)
    try:
        loader = _Loader(text)
        loader.file = path
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "".join(hint for pattern, hint in _HINTS.items() if pattern in str(error.problem))
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not valid YAML: it contains control characters") from None
    except (ValueError, KeyError, AttributeError):
        raise InputError(f"{path}: not valid YAML: a value does not match its !!tag") from None
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply") from None


def _combine_directory(tag: str, contents: dict[Path, object]) -> object:
    """Combine the `contents` of a directory's files as the given !include_dir `tag` does."""
    match tag:
        case "include_dir_named":
            return LocatedMapping({file.stem: content for file, content in contents.items()})
        case "include_dir_merge_named":
            mappings = [
                content for content in contents.values() if isinstance(content, LocatedMapping)
            ]
            return LocatedMapping(item for mapping in mappings for item in mapping.items())
        case "include_dir_merge_list":
            return [item for part in contents.values() if isinstance(part, list) for item in part]
    return list(contents.values())
