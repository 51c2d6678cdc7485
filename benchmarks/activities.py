"""False alerts of a learned home and of other methods, on ARAS and van Kasteren.

    python -m benchmarks.activities DATA_DIRECTORY [--rehearse] [--only TEXT] [--methods NAME ...]

Each row starts from one cause and unlinked sensors, runs `edged learn` on the first half of the
days and replays the second. --rehearse never reads the second half: it fits to the first
two thirds of the first half and scores on the rest. Use it for any work on the learner.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import activity_baselines as baselines
from benchmarks import activity_data as data
from benchmarks.activity_baselines import RECALLS
from edged.analysis.history import read_history
from edged.analysis.scoring.metrics import DetectionMetrics
from edged.analysis.scoring.score import replay_alerts
from edged.config.load import load_home
from edged.engine.messages import Message


def run_edged(*arguments):
    command = [sys.executable, "-m", "edged", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def replay_posterior(home, history, end):
    """Return the posterior of the home's only alert, as its state topic gives it."""
    (result,) = replay_alerts(
        load_home(home), [*read_history(history), Message(end, "", b"")]
    ).values()
    return result.trace


def learn_and_replay(house, target, split, end):
    with tempfile.TemporaryDirectory() as name:
        initial_home, home, training_history, test_history, labels = (
            Path(name) / file_name
            for file_name in ("initial.yaml", "home.yaml", "training", "test", "labels.csv")
        )
        initial_home.write_text(data.build_unlinked_home_text(house, target))
        data.write_history(house, house.start, split, training_history)
        data.write_labels(
            target, data.clip_intervals(house.targets[target], house.start, split), labels
        )
        run_edged(
            "learn", initial_home, "--history", training_history, "--labels", labels, "--out", home
        )
        data.write_history(house, split, end, test_history)
        return replay_posterior(home, test_history, end)


METHODS = {
    "Formula": baselines.run_formula,
    "With a hold": baselines.run_formula_with_hold,
    "Boosting": baselines.run_boosting,
    "Boosting on onsets": partial(baselines.run_boosting, onsets_only=True),
    "edged": learn_and_replay,
}


def print_table(houses, methods, rehearse, only):
    """Each cell has the false blocks at each of RECALLS."""

    def print_row(*cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    def format_counts(counts):
        return (" / ".join(map(str, row)) for row in counts)

    print_row("House", "Target", "Episodes", *methods, "Last method's delay")
    print("|---|---|" + "--:|" * (len(methods) + 2))
    totals = np.zeros((len(methods), len(RECALLS)), dtype=int)
    for house in houses:
        split, end = house.middle, house.end
        if rehearse:
            split, end = split - (split - house.start) // data.DAY // 3 * data.DAY, split
        for target, episodes in house.targets.items():
            if only not in f"{house.name} {target}":
                continue
            episodes, counts = data.clip_intervals(episodes, split, end), []
            for method in methods:
                metrics = DetectionMetrics(METHODS[method](house, target, split, end), episodes)
                points = [metrics.get_point_at_recall(recall) for recall in RECALLS]
                counts.append([point.false_alerts for point in points])
            totals += counts
            delays = " / ".join(f"{point.time_to_detect:.0f}" for point in points)
            print_row(house.name, target, len(episodes), *format_counts(counts), f"{delays} s")
    shares = ([f"{share:.0%}" for share in totals[-1] / row.clip(1)] for row in totals[:-1])
    print_row("**Sum**", "", "", *format_counts(totals), "")
    print_row(f"**{methods[-1]} as a share**", "", "", *format_counts(shares), "", "")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="holds aras/House_A and kasteren")
    parser.add_argument("--rehearse", action="store_true", help="use the first half alone")
    parser.add_argument("--only", default="", help="rows whose 'house target' holds this text")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = parser.parse_args()
    kasteren = [data.read_kasteren(args.directory, letter) for letter in "ABC"]
    for houses in ([data.read_aras(args.directory)], kasteren):
        print_table(houses, args.methods, args.rehearse, args.only)


if __name__ == "__main__":
    main()
