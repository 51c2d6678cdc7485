"""`edged set-code` writes the hash of the panel's code into a home file."""

import argparse
import sys
from pathlib import Path

from edged.cli.panel_options import read_code
from edged.config.load import load_home
from edged.config.panel_code import hash_code
from edged.config.yaml_document import read_document
from edged.errors import InputError
from edged.interop.yaml_writer import update_document


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The code is read from the terminal or standard input."
    parser.add_argument("home", type=Path, metavar="HOME", help="a home file")


def run(args: argparse.Namespace) -> int:
    path: Path = args.home
    home = load_home(path)
    if not (home.panel and home.context[home.panel].is_own_panel):
        raise InputError(f"{path}: a code needs a context with `kind: panel` and no topic")
    code_hash = hash_code(code := read_code("New code, 4 to 12 digits: "))
    if sys.stdin.isatty() and read_code("Repeat it: ") != code:
        raise InputError("the two codes differ; nothing was changed")
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    data = read_document(text).data
    contexts = data["context"] = data.get("context") or {}
    contexts[home.panel] = {"kind": "panel", **(contexts.get(home.panel) or {})}
    contexts[home.panel]["code_hash"] = code_hash
    path.write_bytes(update_document(text, data).encode())
    print(f"Stored the code's hash in {path}. Reload or restart edged to apply it.")
    return 0
