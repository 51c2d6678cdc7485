"""Reads and parses one file of a home, within the size limit and a permitted directory."""

import os
from pathlib import Path
from stat import S_ISREG

from edged.config.validation_errors import HomeError, ValidationIssue
from edged.config.yaml_document import Document, YamlParseError, read_document

MAX_FILE_BYTES = 4 << 20


def read_file(path: Path, root: Path | None = None, *, is_regular: bool = False) -> bytes:
    """Raises HomeError if `path` is unreadable, or leads outside the directory `root`.

    With `is_regular`, a pipe or a device is refused, because reading one could block.
    """
    try:
        if root and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
            reason = f"it is outside {root}"
        elif is_regular and not S_ISREG(path.stat().st_mode):
            reason = "it is not a regular file"
        else:
            with path.open("rb") as file:
                # `read` allocates the size that it is asked for. A pipe reports a size of 0.
                size = os.fstat(file.fileno()).st_size
                return file.read(min(size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        reason = str(error.strerror)
    raise HomeError(str(path), [ValidationIssue((), f"cannot read the file: {reason}")])


def parse_document(text: str | bytes, source: str) -> Document:
    """Return a document whose data is a mapping, or raise HomeError."""
    if len(text) > MAX_FILE_BYTES:
        message = f"the file exceeds the maximum of {MAX_FILE_BYTES >> 20} MiB"
        raise HomeError(source, [ValidationIssue((), message)])
    try:
        document = read_document(text)
    except YamlParseError as error:
        raise HomeError(source, [error.issue]) from None
    if not isinstance(document.data, dict):
        reason = "the file is empty" if document.data is None else "the top level is not a mapping"
        message = f"{reason}; expected the keys causes, sensors and alerts"
        raise HomeError(source, [ValidationIssue((), message, line=1)])
    return document
