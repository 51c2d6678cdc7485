"""edged report: draw a home's model as one HTML page."""

import argparse
from importlib.util import find_spec
from math import inf
from pathlib import Path

from edged.analysis.history import read_history
from edged.analysis.labels import read_labels
from edged.analysis.report.replay_trace import ReplayTrace
from edged.analysis.scoring.score import score_home
from edged.cli.history_options import track_message_progress, track_stage_progress
from edged.config.load import load_home
from edged.engine.times import parse_time
from edged.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("home", metavar="HOME", help="a home file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.html", help="the page")
    parser.add_argument("--history", metavar="FILE", help="add a timeline of this history")
    parser.add_argument("--since", metavar="TIME", help="where the timeline starts, in ISO 8601")
    parser.add_argument("--until", metavar="TIME", help="where the timeline ends")
    parser.add_argument("--labels", metavar="CSV", help="add the score on the labelled history")


def run(args: argparse.Namespace) -> int:
    if not args.history and (args.labels or args.since or args.until):
        raise InputError("--labels, --since and --until need --history")
    # A mistyped --out must not overwrite a home file or a history.
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{args.out}: --out must end in .html")
    if not args.out.parent.is_dir():
        raise InputError(f"{args.out}: the directory {args.out.parent} does not exist")
    home = load_home(args.home)
    if not find_spec("matplotlib"):
        raise InputError(
            "edged report needs matplotlib: install edged with its `report` extra, as in "
            "pip install '.[report]', or run pip install matplotlib"
        )

    from edged.analysis.report.page import render_report

    trace, scores = None, []
    if args.labels:
        labels = read_labels(args.labels, home)
        with track_message_progress(read_history(args.history, home), "Scoring") as messages:
            scores = score_home(home, messages, labels)
    if args.history:
        since = parse_time(args.since) if args.since else -inf
        until = parse_time(args.until) if args.until else inf
        with track_message_progress(read_history(args.history, home), "Replaying") as messages:
            trace = ReplayTrace(home, messages, since, until)
    with track_stage_progress() as progress:

        def show_alert(name: str) -> None:
            progress.set_description_str(f"Drawing {name}", refresh=False)
            progress.update()

        page = render_report(home, trace, scores, show_alert)
    args.out.write_text(page, encoding="utf-8")
    print(f"Wrote {args.out}")
    return 0
