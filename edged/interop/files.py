"""Reads input files with a size limit, and creates home files without overwriting any."""

import os
import re
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from edged.errors import InputError

MAX_INPUT_BYTES = 16 * 2**20
SCHEMA_FILE_NAME = "home.schema.json"


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(f"{path} exceeds the maximum input size of {MAX_INPUT_BYTES >> 20} MiB")
    return content


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def refuse_to_overwrite(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists, and edged never overwrites a home; choose another --out")


def validate_home_text(text: str, source: str) -> None:
    """Raise HomeError unless `text` loads as a home. `source` labels the error messages."""
    from edged.config.load import parse_home

    parse_home(text, source=source)


def write_home(path: Path, text: str) -> None:
    """Create the home file at `path`, and a JSON Schema for editors in the same directory."""
    from pydantic_core import to_json

    from edged.interop.json_schema import build_home_schema

    path.parent.mkdir(parents=True, exist_ok=True)
    if "yaml-language-server:" not in text:
        text = f"# yaml-language-server: $schema={SCHEMA_FILE_NAME}\n{text}"
    # A recipient's URL is a secret, also in a copy of its home file.
    mode = 0o640 if re.search(r"\burl\W*:", text) else 0o666
    with open(path, "x", encoding="utf-8", newline="", opener=partial(os.open, mode=mode)) as file:
        file.write(text)
    with suppress(FileExistsError), path.with_name(SCHEMA_FILE_NAME).open("xb") as schema:
        schema.write(to_json(build_home_schema(), indent=1))


def replace_file(path: Path, content: bytes, template: Path, mode: int | None = None) -> None:
    """Replace `path` atomically, with the ownership and by default the mode of `template`."""
    path, status = path.resolve(), template.stat()
    try:
        descriptor, name = tempfile.mkstemp(prefix=".", dir=path.parent)
    except PermissionError:
        raise InputError(f"no permission to write in {path.parent}; try sudo") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            with suppress(PermissionError):  # only root may change the owner
                os.fchown(descriptor, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
            os.fchmod(descriptor, mode or status.st_mode & 0o777)
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
