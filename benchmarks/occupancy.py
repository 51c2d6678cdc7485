"""Accuracy on the office occupancy data of Candanedo and Feldheim (2016), beside their LDA.

    python -m benchmarks.occupancy DATA_DIRECTORY [--rehearse]

The home starts with one cause and unlinked numeric sensors. `edged learn` gets the training file.
A row of a test file counts as occupied where the replayed posterior is 50% or more.
--rehearse reads only the training file: it fits to the first four days and scores on the rest.
"""

import argparse
import csv
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.activities import replay_posterior, run_edged
from benchmarks.activity_data import DAY, find_runs, format_timestamp, write_labels

COLUMNS = ("temperature", "humidity", "light", "co2", "humidity_ratio")
PUBLISHED_LDA = {False: "85.3% | 73.8%", True: "97.9% | 98.8%"}


def read_rows(path):
    """Return rows of the time, the five readings and the label."""
    with path.open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    times = [datetime.fromisoformat(row[1]).replace(tzinfo=UTC).timestamp() for row in rows]
    return np.column_stack([times, np.array([row[2:] for row in rows], dtype=float)])


def write_history(rows, path):
    with path.open("w") as file:
        for time, *readings, _ in rows.tolist():
            payload = json.dumps(dict(zip(COLUMNS, readings, strict=True)))
            print(
                json.dumps({"tst": format_timestamp(time), "topic": "office", "payload": payload}),
                file=file,
            )


def compute_accuracies(training, tests, light, clock):
    sensors = [name for name in COLUMNS if light or name != "light"]
    # An existing `when`, here one that never matches, stops `learn` from adding time-of-day priors.
    when = "" if clock else ", when: [{if: {unused: on}, every: 1d}]"
    with tempfile.TemporaryDirectory() as name:
        initial_home, home, history, labels = (
            Path(name) / file for file in ("initial.yaml", "home.yaml", "history", "labels.csv")
        )
        initial_home.write_text(
            "timezone: UTC\ncontext:\n  unused: {topic: unused}\n"
            f"causes:\n  occupied: {{every: 1d{when}}}\nsensors:\n"
            + "".join(f"  {sensor}: {{topic: office, field: {sensor}}}\n" for sensor in sensors)
            + "alerts:\n  occupied: {threshold: 0.5}\n"
        )
        write_history(training, history)
        times = np.r_[training[:, 0], training[-1, 0] + 60]
        write_labels("occupied", times[find_runs(training[:, -1] == 1).astype(int)], labels)
        run_edged("learn", initial_home, "--history", history, "--labels", labels, "--out", home)
        for rows in tests:
            write_history(rows, history)
            posteriors = replay_posterior(home, history, rows[-1, 0]).sample(rows[:, 0])
            yield f"{np.mean((posteriors >= 0.5) == rows[:, -1]):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="holds occupancy/")
    parser.add_argument("--rehearse", action="store_true", help="use the training file alone")
    args = parser.parse_args()
    training = read_rows(args.directory / "occupancy" / "datatraining.txt")
    if args.rehearse:
        early = training[:, 0] < training[0, 0] + 4 * DAY
        training, tests = training[early], [training[~early]]
    else:
        tests = [
            read_rows(args.directory / "occupancy" / f"datatest{suffix}.txt")
            for suffix in ("", "2")
        ]
    headings = ["edged, test 1", "edged, test 2", "LDA, test 1", "LDA, test 2"]
    headings = ["edged, last days"] if args.rehearse else headings
    print(f"| Light | Time of day | {' | '.join(headings)} |\n|---|---|" + "--:|" * len(headings))
    for light, clock in ((False, True), (False, False), (True, True)):
        cells = ["with" if light else "without", "offered" if clock else "withheld"]
        cells += compute_accuracies(training, tests, light, clock)
        cells += [] if args.rehearse else [PUBLISHED_LDA[light]]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
