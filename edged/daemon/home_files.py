"""Loads the home files. An invalid file affects no other, and leaves its running home unchanged."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from edged.config.load import exclude_templates, find_home_paths, load_home_file, read_home_bytes
from edged.config.schema import Home
from edged.errors import InputError


class HomeFile(NamedTuple):
    path: Path
    digest: str
    home: Home


class HomeLoadResult(NamedTuple):
    files: dict[str, HomeFile]  # by home name
    errors: dict[str, str]  # by path


def load_home_files(arguments: Sequence[Path], running: Iterable[HomeFile]) -> HomeLoadResult:
    """`arguments` are files or directories. A home in `running` is kept if it is unchanged."""
    running_by_path = {file.path: file for file in running}
    result = HomeLoadResult({}, {})
    paths: dict[Path, None] = {}
    for argument in arguments:
        try:
            paths |= dict.fromkeys(find_home_paths([argument]))
        except (InputError, OSError) as error:
            result.errors[str(argument)] = str(error)
            paths |= {path: None for path in running_by_path if path.parent == argument}
    if len(arguments) > 1:  # a shell pattern such as homes/*.yaml also matches the templates
        paths = dict.fromkeys(exclude_templates([*paths]) or paths)
    # Running homes are first, so that a copy of a file cannot take over its home's name.
    for path in sorted(paths, key=lambda path: path not in running_by_path):
        file = running_by_path.get(path)
        try:
            file = _load_if_changed(path, file)
        except InputError as error:
            result.errors[str(path)] = str(error)
        if file and (first := result.files.setdefault(file.home.name, file)) is not file:
            result.errors[str(path)] = (
                f"{path}: {first.path} is already the home '{file.home.name}'; "
                "give this one another name with 'home:'"
            )
    return result


def _load_if_changed(path: Path, previous: HomeFile | None) -> HomeFile:
    with suppress(InputError):  # loading reports the error
        if previous and previous.digest == _compute_digest(read_home_bytes(path)):
            return previous
    loaded = load_home_file(path)
    return HomeFile(path, _compute_digest(loaded.content), loaded.home)


def _compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]
