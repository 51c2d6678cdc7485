"""`edged import` converts a Home Assistant configuration or a Bayesian network into a home."""

import argparse
import sys
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict


class ImportResultJson(TypedDict):
    """The output of `--json`. Its keys are a public interface."""

    out: NotRequired[str]  # with --out
    text: NotRequired[str]  # without --out
    # The entry count of each section that is not empty.
    context: NotRequired[int]
    causes: NotRequired[int]
    sensors: NotRequired[int]
    alerts: NotRequired[int]
    notes: list[str]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, help="Home Assistant YAML, or a BIF, XMLBIF or XDSL network"
    )
    parser.add_argument(
        "--out", type=Path, metavar="HOME", help="the new home file (default: print it)"
    )
    add_source = parser.add_mutually_exclusive_group().add_argument
    add_source(
        "--entities", action="store_true", help="read entities, even if the file has a state stream"
    )
    add_source(
        "--statestream",
        metavar="BASE",
        help="read mqtt_statestream's topics (default: the file's base topic, else entities)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from pydantic import TypeAdapter

    from edged.interop.files import refuse_to_overwrite, validate_home_text, write_home
    from edged.interop.importing import import_file
    from edged.interop.text import replace_unprintable

    if args.out:
        refuse_to_overwrite(args.out)
    generated_home = import_file(args.file, args.statestream, args.entities)
    text = generated_home.to_yaml()
    validate_home_text(text, f"the home generated from {args.file}")
    if args.out:
        write_home(args.out, text)

    counts = {
        section: len(entries) for section, entries in generated_home.sections.items() if entries
    }
    if args.json:
        destination = {"out": str(args.out)} if args.out else {"text": text}
        adapter = TypeAdapter(ImportResultJson)
        result = {**destination, **counts, "notes": generated_home.notes}
        print(adapter.dump_json(adapter.validate_python(result)).decode())
        return 0
    for note in generated_home.notes:
        print(replace_unprintable(note), file=sys.stderr)
    if args.out:
        print(f"Wrote {args.out} ({', '.join(f'{name}: {n}' for name, n in counts.items())}).")
        print(f"Next: edged check {args.out}")
    else:
        sys.stdout.buffer.write(text.encode())  # a home is UTF-8, whatever the locale
    return 0
