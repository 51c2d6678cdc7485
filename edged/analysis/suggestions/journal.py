"""Applies suggestions to a home file, and keeps the journal from which each can be reverted.

The journal is a JSON file beside the home file. It holds the written value of each key before and
after the edit, so suggestions can be reverted in any order, and other edits are left alone.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from edged.analysis.learning.pending_changes import PendingChanges, copy_with_value, parse_scalars
from edged.analysis.suggestions.suggestion import Suggestion
from edged.config.load import load_home, parse_home
from edged.errors import InputError, format_suggestion
from edged.interop.files import read_bytes, replace_file
from edged.interop.yaml_writer import update_document


class KeyEdit(NamedTuple):
    path: tuple[str, ...]
    before: Any  # None if the key was not written
    after: Any


class AppliedSuggestion(BaseModel):
    id: str
    title: str
    applied_at: float
    edits: list[KeyEdit]


_JOURNAL = TypeAdapter(list[AppliedSuggestion])


def get_journal_path(home_path: Path) -> Path:
    return home_path.with_name(f"{home_path.name}.suggestions.json")


def list_applied_suggestions(home_path: Path) -> list[AppliedSuggestion]:
    path = get_journal_path(Path(home_path))
    try:
        return _JOURNAL.validate_json(read_bytes(path))
    except FileNotFoundError:
        return []
    except ValidationError as error:
        raise InputError(
            f"{path} is not a journal of suggestions ({error.errors()[0]['msg']}); restore or "
            "delete it. The home file does not depend on it"
        ) from None


def apply_suggestion(
    home_path: Path, suggestion: Suggestion, accept_lost_incidents: bool = False
) -> AppliedSuggestion:
    if not suggestion.changes:
        raise InputError(f"{suggestion.id} changes nothing in the home file. {suggestion.advice}")
    if suggestion.loses_real_incident and not accept_lost_incidents:
        raise InputError(
            f"{suggestion.id} would silence an incident that is labelled real; correct that label "
            "if it is wrong, or accept the loss (--accept-loss)"
        )
    home_path = Path(home_path)
    original, journal = _read_home(home_path), list_applied_suggestions(home_path)
    for change in suggestion.changes:
        if parse_scalars(original.get(*change.path)) != change.before:
            raise InputError(
                f"{'.'.join(map(str, change.path))} in {home_path} has changed since "
                f"{suggestion.id} was suggested; list the suggestions again"
            )
    data = original.with_changes(suggestion.changes).data
    edits = list(_generate_edits((), original.data, data))
    applied = AppliedSuggestion(
        id=suggestion.id, title=suggestion.title, applied_at=time.time(), edits=edits
    )
    text = _format_home(home_path, original, data)
    # The journal is written first, so that no edit is ever without its entry.
    _write_journal(home_path, [*(entry for entry in journal if entry.id != applied.id), applied])
    try:
        replace_file(home_path, text.encode(), home_path)
    except OSError:
        _write_journal(home_path, journal)
        raise
    return applied


def revert_suggestion(home_path: Path, suggestion_id: str) -> AppliedSuggestion:
    home_path = Path(home_path)
    original, journal = _read_home(home_path), list_applied_suggestions(home_path)
    applied = next((entry for entry in journal if entry.id == suggestion_id), None)
    if applied is None:
        hint = format_suggestion(suggestion_id, [entry.id for entry in journal]) if journal else ""
        raise InputError(f"no suggestion '{suggestion_id[:100]}' is applied to {home_path}{hint}")
    data = original.data
    for path, before, after in applied.edits:
        written = parse_scalars(original.get_written(*path))
        if written not in (parse_scalars(before), parse_scalars(after)):
            raise InputError(
                f"{'.'.join(path)} in {home_path} has changed since {applied.id} was applied; "
                "revert the later suggestion first, or edit the file"
            )
        data = copy_with_value(data, path, before)
    replace_file(home_path, _format_home(home_path, original, data).encode(), home_path)
    _write_journal(home_path, [entry for entry in journal if entry is not applied])
    return applied


def _read_home(path: Path) -> PendingChanges:
    """The text keeps its line endings and byte order mark."""
    name = load_home(path).name
    try:
        return PendingChanges.from_text(read_bytes(path).decode(), name, path.parent)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _format_home(path: Path, original: PendingChanges, data: dict[str, Any]) -> str:
    text = update_document(original.text, data)
    parse_home(
        text,
        original.name,
        f"{path}, which is left unchanged because the result is invalid",
        directory=path.parent,
    )
    return text


def _generate_edits(path: tuple[str, ...], before: Any, after: Any) -> Iterator[KeyEdit]:
    if isinstance(after, dict) and (before is None or isinstance(before, dict)):
        for key in {**(before or {}), **after}:
            yield from _generate_edits((*path, key), (before or {}).get(key), after.get(key))
    elif before != after:
        yield KeyEdit(path, before, after)


def _write_journal(home_path: Path, journal: list[AppliedSuggestion]) -> None:
    if journal:
        replace_file(get_journal_path(home_path), _JOURNAL.dump_json(journal, indent=1), home_path)
    else:
        get_journal_path(home_path).unlink(missing_ok=True)
