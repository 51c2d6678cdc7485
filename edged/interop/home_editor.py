"""Edits a home file for somebody who may neither see its secrets nor read outside `root`."""

import os
import threading
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from edged.config.file_reader import read_file
from edged.config.load import parse_home
from edged.config.schema import Home
from edged.config.validation_errors import HomeError, ValidationIssue
from edged.config.yaml_document import YamlParseError, read_document
from edged.errors import InputError
from edged.interop.files import replace_file
from edged.interop.secret_masking import mask_secrets, restore_secrets
from edged.interop.text import NameAllocator, slugify
from edged.interop.yaml_writer import update_document

SECRETS_DIRECTORY = "secrets"
CONFLICT_MESSAGE = (
    "the file has changed since you opened it, so nothing was saved; copy your edit, and reload"
)

_save_lock = threading.Lock()


class ConflictError(InputError):
    """The file is no longer the version on which an edit was based."""


class Draft(NamedTuple):
    text: str  # with its secrets
    home: Home


class HomeEditor:
    """Holds one version of the file. Raises InputError, or HomeError with line numbers."""

    def __init__(self, path: Path, root: Path, name: str) -> None:
        self.path, self.root, self._name = path, root, name
        self._content = read_file(path, root, is_regular=True)
        try:
            self.text = self._content.decode()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    @property
    def previous_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.previous")

    def compute_version(self, key: bytes) -> str:
        """`key` is secret, so that a version cannot confirm a guess of a hidden value."""
        return sha256(key + self._content).hexdigest()[:24]

    def get_masked_text(self) -> str:
        return mask_secrets(self.text.removeprefix("\ufeff")).text

    def parse(self, text: str) -> Home:
        source = self.path.name
        return parse_home(text, self._name, source, directory=self.path.parent, root=self.root)

    def build_draft(self, masked_text: str) -> Draft:
        """Validate an edit of `get_masked_text`, and give it the file's line endings and BOM."""
        edited = masked_text.replace("\r\n", "\n")
        original = self.text.removeprefix("\ufeff").replace("\r\n", "\n")
        try:
            text = restore_secrets(edited, original)
        except YamlParseError as error:
            raise HomeError(self.path.name, [error.issue]) from None
        text = text.replace("\n", "\r\n") if "\r\n" in self.text else text
        text = "\ufeff" + text if self.text.startswith("\ufeff") else text
        draft = Draft(text, self.parse(text))
        self._validate_url_files(draft)
        return draft

    def save(self, draft: Draft) -> None:
        with _save_lock:
            if read_file(self.path, self.root, is_regular=True) != self._content:
                raise ConflictError(CONFLICT_MESSAGE)
            self.keep_previous_version()
            replace_file(self.path, draft.text.encode(), self.path)

    def keep_previous_version(self) -> None:
        replace_file(self.previous_path, self._content, self.path)

    def add_recipient(self, display_name: str, url: str, after: str) -> None:
        """The URL is written to a file of its own, so that the home file can be shared."""
        home = self.parse(self.text)
        name = NameAllocator(home.recipients).allocate_name(slugify(display_name, "recipient"))
        url_file = f"{SECRETS_DIRECTORY}/{home.name}-{name}-{os.urandom(2).hex()}"
        entry: dict[str, Any] = {"name": display_name, "url_file": url_file}
        data = read_document(self.text).data
        recipients = (data.get("recipients") or {}) | {
            name: entry | {"after": after} if after else entry
        }
        text = update_document(self.text, data | {"recipients": recipients})
        draft = Draft(text, self.parse(text))
        url_path = self.path.parent / url_file
        url_path.parent.mkdir(0o770, exist_ok=True)
        replace_file(url_path, f"{url}\n".encode(), self.path, mode=0o640)
        try:
            self.save(draft)
        except (InputError, OSError):
            url_path.unlink()
            raise

    def _validate_url_files(self, draft: Draft) -> None:
        """The daemon reads each `url_file`, so a new one must be inside `root`."""
        try:
            known = {recipient.url_file for recipient in self.parse(self.text).recipients.values()}
        except HomeError:
            known = set()
        for name, recipient in draft.home.recipients.items():
            if not recipient.url_file or recipient.url_file in known:
                continue
            path = (self.path.parent / os.path.expanduser(recipient.url_file)).resolve()  # noqa: PTH111
            if not path.is_relative_to(self.root.resolve()):
                key_path = ("recipients", name, "url_file")
                line = read_document(draft.text).get_line_number(key_path)
                issue = ValidationIssue(key_path, f"the file must be inside {self.root}", line)
                raise HomeError(self.path.name, [issue])
