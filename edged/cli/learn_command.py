"""`edged learn` fits a home to its history, and writes the result to a new file."""

import argparse
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from edged.cli.history_options import (
    add_history_options,
    open_history,
    track_message_progress,
    track_stage_progress,
)
from edged.cli.learning_text import format_change, format_paragraph, format_suggestion_text
from edged.config.load import load_home
from edged.config.yaml_document import read_document
from edged.errors import InputError

if TYPE_CHECKING:
    from edged.analysis.learn import LearningResult

MAX_PRINTED_CASE_COUNT = 60


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("home", type=Path, metavar="HOME", help="a home file; it is not changed")
    add_history_options(parser)
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE", help="the new home (default: only show the changes)")
    add("--until", metavar="TIME", help="learn up to this time, to score on the days after it")
    add("--json", action="store_true", help="print the changes as JSON")


def run(args: argparse.Namespace) -> int:
    from itertools import takewhile

    from edged.analysis.learn import learn
    from edged.engine.times import parse_time
    from edged.interop.files import read_text, refuse_to_overwrite

    home = load_home(args.home)
    if args.out:
        refuse_to_overwrite(args.out)
        if not args.out.parent.is_dir():
            raise InputError(f"directory {args.out.parent} does not exist; choose another --out")
        is_elsewhere = not args.out.parent.samefile(args.home.parent)
        if is_elsewhere and "extends" in read_document(read_text(args.home)).data:
            raise InputError(
                f"`extends` is relative to {args.home}; put --out in the same directory"
            )
    messages, labels = open_history(args, home, home.name)
    if args.until:
        until = parse_time(args.until)
        messages = takewhile(lambda message: message.time <= until, messages)
    with track_stage_progress() as stages, track_message_progress(messages, "reading") as counted:

        def show_stage(stage: str) -> None:
            stages.set_description_str(stage, refresh=False)
            stages.update()

        result = learn(
            read_text(args.home), home.name, counted, labels, show_stage, args.home.parent
        )
    if args.out:
        with args.out.open("x", encoding="utf-8") as file:
            file.write(result.text)
    print(
        to_json(_build_json(result, args.out)).decode()
        if args.json
        else "\n".join(_format_result(result, args))
    )
    return 0


def _build_json(result: "LearningResult", out: Path | None) -> dict[str, Any]:
    """Return the `--json` result. Its keys are a public interface, so each is listed here."""
    return {
        "out": out,
        "days": result.days,
        "messages": result.message_count,
        "labels": result.label_count,
        "changes": [change.to_json() for change in result.changes],
        "later": [case.to_json() for case in result.regressions],
        "notes": result.notes,
        "suggestions": [suggestion.to_json() for suggestion in result.suggestions],
    }


def _format_result(result: "LearningResult", args: argparse.Namespace) -> Iterator[str]:
    yield (
        f"{result.days:.1f} days, {result.message_count:,} messages, {result.label_count:,} labels."
    )
    for suggestion in result.suggestions:
        yield from ("", *format_suggestion_text(suggestion, list_regressions=False))
        yield from (f"    {format_change(change)}" for change in suggestion.changes)
    suggested = {change.path for entry in result.suggestions for change in entry.changes}
    fitted = (change for change in result.changes if change.path not in suggested)
    changes = sorted(fitted, key=lambda change: change.path[:2])
    if added := [str(change.path[1]) for change in changes if change.path[0] == "context"]:
        yield f"\nNew context, for the time of day: {added[0]} to {added[-1]}"
    for entry, group in groupby(changes, lambda change: change.path[:2]):
        if entry[0] != "context":
            yield f"\n{entry[1]}"
            for basis, same_basis in groupby(group, lambda change: change.basis):
                yield from (f"  {format_change(change, 2)}" for change in same_basis)
                yield f"      {basis}"
    if not result.changes:
        yield "\nThe history gives no reason to change a number."
    if result.regressions:
        yield "\nThese cases now alert LATER:"
        cases = sorted(result.regressions, key=lambda case: len(case.readings))
        yield from (f"  {case.describe()}" for case in cases[:MAX_PRINTED_CASE_COUNT])
        if omitted_count := len(cases[MAX_PRINTED_CASE_COUNT:]):
            yield f"  and {omitted_count:,} more, which --json lists"
    elif result.changes:
        yield "\nNo case that was tried alerts later than before."
    yield from ["", *map(format_paragraph, result.notes)] if result.notes else []
    if args.out:
        yield f"\nWrote {args.out}. Compare the two with `edged score {args.home} {args.out}`."
    else:
        yield "\nNothing was written; add --out FILE to keep this."
