"""Protection of simulated households, beside a plain alarm panel on the same messages.

    python -m benchmarks.household [--houses 40] [--days 180] [--scales 1 3 0.333] [--seed 0]

Each random house goes through `edged init` on a real Mosquitto. One history of ordinary life gives
the false alarms, and another with an emergency on most days gives the detections. The rates in
tests/support/household are assumptions, and `--scales` multiplies those of the nuisances.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from math import inf
from pathlib import Path

import numpy as np

from edged.config.load import load_home
from tests.support.broker import Broker
from tests.support.household.house import generate_house
from tests.support.household.outcomes import (
    assess_emergencies,
    group_panel_alarms,
    replay_simulation,
)
from tests.support.household.simulation import PANEL_TOPIC, simulate_household
from tests.support.scenarios import build_announcements

EMERGENCY_DAY_COUNT = 30
ALERT_GROUPS = {"fire": "fire", "leak": "leak", "intruder": "intrusion", "break_in": "intrusion"}


def run_init(house):
    with tempfile.TemporaryDirectory() as directory:
        broker, path = Broker(Path(directory) / "broker").start(), Path(directory) / "home.yaml"
        try:
            client = broker.connect_client()
            announcements = build_announcements(house.devices) | {PANEL_TOPIC: "disarmed"}
            for topic, payload in announcements.items():
                client.publish(topic, payload, retain=True)
            command = [sys.executable, "-m", "edged", "init", "--yes", "--seconds", "0.5"]
            command += ["--broker", broker.url, "--out", path, *["--pets"] * house.has_pets]
            subprocess.run(command, check=True, capture_output=True)
        finally:
            broker.close()
        return load_home(path)


def count_false_alarms(house, home, rng, day_count, scale):
    simulation = simulate_household(house, rng, day_count, scale)
    incidents, advisories = replay_simulation(home, simulation)
    counts = Counter(("panel", ALERT_GROUPS[kind[0]]) for _, kind in group_panel_alarms(simulation))
    counts.update(("edged", ALERT_GROUPS[alert["alert"]]) for _, alert in incidents)
    counts.update(("opened by", alert["opened_by"]) for _, alert in incidents)
    counts.update(("advisory", advisory["type"]) for _, advisory in advisories)
    return counts


def print_false_alarms(counts, scale, house_years):
    print(f"\nFalse alarms a house-year, with nuisance rates times {scale:g}")
    print("| | Panel | edged | Ratio |\n|---|--:|--:|--:|")
    groups = list(dict.fromkeys(ALERT_GROUPS.values()))
    for label, members in (*((group, [group]) for group in groups), ("all", groups)):
        panel, own = (sum(counts[system, g] for g in members) for system in ("panel", "edged"))
        ratio = f"{own / max(panel, 1):.3f} ({own} / {panel})"
        print(f"| {label} | {panel / house_years:.1f} | {own / house_years:.2f} | {ratio} |")
    others = (
        (key, count) for key, count in sorted(counts.items()) if key[0] not in ("panel", "edged")
    )
    print(", ".join(f"{' '.join(key)}: {count / house_years:.2f}" for key, count in others))


def print_emergencies(outcomes):
    print("\n| Emergency | Count | Panel caught | edged missed | Later by, p10/p50/p90/max (s) |")
    print("|---|--:|--:|--:|--:|")
    for name in (*sorted({outcome.name for outcome in outcomes}), "all"):
        group = [outcome for outcome in outcomes if name in ("all", outcome.name)]
        by_panel = [outcome for outcome in group if outcome.panel_delay < inf]
        delays = [
            outcome.delay - outcome.panel_delay for outcome in by_panel if outcome.delay < inf
        ]
        quantiles = " / ".join(
            f"{value:.0f}" for value in np.percentile(delays or [0], [10, 50, 90, 100])
        )
        miss_count = len(by_panel) - len(delays)
        print(f"| {name} | {len(group)} | {len(by_panel)} | {miss_count} | {quantiles} |")
    missed = [outcome for outcome in outcomes if outcome.panel_delay < outcome.delay == inf]
    print(
        f"\nMisses that raised an advisory: {sum(o.has_advisory for o in missed)} of {len(missed)}"
    )
    for label, group in (
        ("set off two sensors", [o for o in outcomes if o.sensor_count > 1 and o.delay < inf]),
        (
            "had set off two by the alert",
            [o for o in outcomes if o.early_sensor_count > 1 and o.delay < inf],
        ),
    ):
        count = sum(outcome.opened_by == "threshold" for outcome in group)
        print(f"Opened by the threshold, of those that {label}: {count} of {len(group)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--houses", type=int, default=40)
    parser.add_argument("--days", type=int, default=180)
    parser.add_argument("--scales", type=float, nargs="*", default=[1, 3, 1 / 3])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    os.environ["TZ"] = "UTC"
    time.tzset()
    false_alarms, outcomes = {scale: Counter() for scale in args.scales}, []
    for index in range(args.houses):
        rng = random.Random(f"{args.seed}/{index}")
        house = generate_house(rng)
        home = run_init(house)
        days = range(1, EMERGENCY_DAY_COUNT)
        simulation = simulate_household(house, rng, EMERGENCY_DAY_COUNT, emergency_days=days)
        outcomes += assess_emergencies(house, simulation, *replay_simulation(home, simulation))
        for scale, counts in false_alarms.items():
            counts += count_false_alarms(house, home, rng, args.days, scale)
    print_emergencies(outcomes)
    for scale, counts in false_alarms.items():
        print_false_alarms(counts, scale, args.houses * args.days / 365)


if __name__ == "__main__":
    main()
