"""`edged suggest` lists the fixes for incidents labelled false, and applies or reverts one."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from edged.cli.history_options import add_history_options, open_history, track_message_progress
from edged.cli.learning_text import format_change, format_paragraph, format_suggestion_text
from edged.config.load import load_home
from edged.engine.times import format_time
from edged.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from edged.analysis.suggestions.journal import AppliedSuggestion
    from edged.analysis.suggestions.search import SuggestionReport


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("home", type=Path, metavar="HOME", help="a home file; only --apply and --revert change it")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--apply", metavar="ID", help="write one suggestion to the home file")
    action.add_argument("--revert", metavar="ID", help="undo one that was applied")
    add("--accept-loss", action="store_true", help="apply it even if it loses a real incident")
    add_history_options(parser)
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from edged.analysis.suggestions import journal

    if args.revert:
        return _print_outcome(args, "reverted", journal.revert_suggestion(args.home, args.revert))
    applied = journal.list_applied_suggestions(args.home)
    report = _find_suggestions(args)
    if args.apply:
        by_id = {suggestion.id: suggestion for suggestion in report.suggestions}
        if args.apply not in by_id:
            if any(entry.id == args.apply for entry in applied):
                raise InputError(f"{args.apply} is already applied; --revert undoes it")
            hint = format_suggestion(args.apply, by_id) if by_id else "; there are none at present"
            raise InputError(f"no suggestion '{args.apply[:100]}'{hint}")
        entry = journal.apply_suggestion(args.home, by_id[args.apply], args.accept_loss)
        return _print_outcome(args, "applied", entry)
    if args.json:
        result = {
            "suggestions": [suggestion.to_json() for suggestion in report.suggestions],
            "applied": list(map(_build_applied_json, applied)),
            "notes": report.notes,
        }
        print(to_json(result).decode())
    else:
        print("\n".join(_format_report(report, applied)).strip("\n"))
    return 0


def _find_suggestions(args: argparse.Namespace) -> "SuggestionReport":
    from edged.analysis.suggestions.search import find_suggestions
    from edged.interop.files import read_text

    if args.history and not (args.labels or args.state_dir):
        raise InputError("--history has no labels to learn from; add --labels CSV")
    home = load_home(args.home)
    messages, labels = open_history(args, home, home.name)
    with track_message_progress(messages, "reading") as counted:
        return find_suggestions(read_text(args.home), home.name, counted, labels, args.home.parent)


def _build_applied_json(entry: "AppliedSuggestion") -> dict[str, Any]:
    return {"id": entry.id, "title": entry.title, "time": format_time(entry.applied_at)}


def _print_outcome(args: argparse.Namespace, action: str, entry: "AppliedSuggestion") -> int:
    is_reloaded = _reload_daemon(args)
    if args.json:
        print(to_json({action: _build_applied_json(entry), "reloaded": is_reloaded}).decode())
    else:
        print(f"{args.home}: {action} {entry.id} ({entry.title}).")
        print("edged has reloaded it." if is_reloaded else "Reload or start edged to use it.")
    return 0


def _reload_daemon(args: argparse.Namespace) -> bool:
    """Return whether a running daemon serves the home file, and was asked to reload it."""
    from edged.daemon.client import get_status, request_reload

    with suppress(InputError, OSError):
        name = load_home(args.home).name
        if args.home.samefile(get_status(args.state_dir, name)["homes"][name]["file"]):
            request_reload(args.state_dir)
            return True
    return False


def _format_report(report: "SuggestionReport", applied: "list[AppliedSuggestion]") -> Iterator[str]:
    if not report.suggestions:
        yield "There is nothing to suggest."
    for suggestion in report.suggestions:
        yield from ("", *format_suggestion_text(suggestion))
        if suggestion.changes:
            yield "  It changes:"
            yield from (f"    {format_change(change)}" for change in suggestion.changes)
            yield f"  To apply it, run this command again with --apply {suggestion.id}"
    for note in report.notes:
        yield from ("", format_paragraph(note))
    if applied:
        yield "\nApplied (undo one with --revert ID):"
        for entry in applied:
            yield f"  {entry.id}  {format_time(entry.applied_at)[:10]}  {entry.title}"
