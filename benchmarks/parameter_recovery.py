"""Learning on simulated homes: recovery of known parameters, and the cost of a year.

python -m benchmarks.parameter_recovery [--homes N] [--only recovery year]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from heapq import merge
from pathlib import Path

import numpy as np

from benchmarks.activity_data import format_timestamp
from edged.analysis.learn import learn
from edged.config.values import DAY, parse_duration
from tests.support import ground_truth_home


def to_number(value):
    return parse_duration(value) if isinstance(value, str) else value


def measure_recovery(home_count):
    print("| Cooking labelled | Number | Intervals | Hold the truth | Median error | As written |")
    print("|--:|---|--:|--:|--:|--:|")
    true_parameters = ground_truth_home.get_true_parameters()
    for labelled_fraction in (1.0, 0.5, 0.0):
        rows = defaultdict(list)
        for seed in range(home_count):
            history = ground_truth_home.simulate(seed, 180, labelled_fraction=labelled_fraction)
            for change in learn(ground_truth_home.build_home_text(), "simulated", *history).changes:
                if true_value := true_parameters.get(change.path):
                    low, high = map(to_number, change.interval)
                    errors = [
                        abs(to_number(value) / true_value - 1)
                        for value in (change.after, change.before)
                    ]
                    key = "detects" if "detects" in change.path else ".".join(change.path[2:])
                    rows[key].append((low <= true_value <= high, *errors))
        for key, results in sorted(rows.items()):
            is_covered, after, before = np.array(results).T
            figures = f"{is_covered.mean():.0%} | {np.median(after):.0%} | {np.median(before):.0%}"
            print(
                f"| {labelled_fraction:.0%} | `{key}` | {len(is_covered)} | {figures} |", flush=True
            )


def write_year(directory):
    """Write ten rooms of five sensors, each room with an active cat, with hourly reports."""
    messages, labels = ground_truth_home.simulate(0, 365, rooms=10, cat_rate_factor=8)
    topics = [message.topic for message in messages if message.retained]
    hours = np.arange(
        ground_truth_home.START + 1, ground_truth_home.START + 365 * DAY, 3600
    ).tolist()
    reports = ((hour, topic, None, False) for hour in hours for topic in topics)
    states, count = {}, 0
    with (directory / "year.jsonl").open("w") as file:
        for when, topic, payload, retained in merge(messages, reports, key=lambda m: m[0]):
            states[topic] = states[topic] if payload is None else payload.decode()
            line = {"tst": format_timestamp(when), "topic": topic, "payload": states[topic]}
            print(json.dumps(line | {"retain": int(retained)}), file=file)
            count += 1
    rows = "".join(
        f"{format_timestamp(start)},{format_timestamp(end)},{cause}\n"
        for start, end, cause in labels
    )
    (directory / "labels.csv").write_text("start,end,cause\n" + rows)
    (directory / "home.yaml").write_text(ground_truth_home.build_home_text(rooms=10))
    print(f"A year of 50 sensors: {count:,} messages, {len(labels):,} labels", flush=True)


def measure_year():
    with tempfile.TemporaryDirectory() as directory:
        # Written by another process, since a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, "-m", __spec__.name, "--write", directory], check=True)
        options = ["--history", "year.jsonl", "--labels", "labels.csv", "--out", "new.yaml"]
        command = [sys.executable, "-m", "edged", "learn", "home.yaml", *options]
        start_time = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("edged learn failed")
        seconds, cpu = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
        print(f"edged learn: {seconds:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss >> 10} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--homes", type=int, default=40, help="for each share of labels")
    parser.add_argument("--only", nargs="+", default=["recovery", "year"])
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the year's files")
    args = parser.parse_args()
    if args.write:
        write_year(args.write)
        return
    if "recovery" in args.only:
        measure_recovery(args.homes)
    if "year" in args.only:
        measure_year()


if __name__ == "__main__":
    main()
