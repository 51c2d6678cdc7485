"""False incidents of simulated households before and after `edged learn`, from a few labels.

    python -m benchmarks.suggestions [--houses 10] [--nuisances pet vacuum sun] [--seed 0]
    python -m benchmarks.suggestions --timing

Each house has one nuisance that its file does not declare. The owner labels the first five
incidents and runs `learn`. Both homes then replay later days: one history of ordinary life, and one
with an emergency on most days. The rates in tests/support/household are assumptions.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from math import inf
from pathlib import Path

from benchmarks.activity_data import format_timestamp
from edged.analysis.learn import learn
from edged.config.load import parse_home
from tests.support.household.daily_life import find_steam_detector
from tests.support.household.house import generate_house
from tests.support.household.outcomes import assess_emergencies, replay_simulation
from tests.support.household.owner import build_home_text, label_incidents, simulate_labelled_days
from tests.support.household.simulation import simulate_household

LATER_DAY_COUNT, EMERGENCY_DAY_COUNT = 30, 16
UNGUARDED = "burglary by an unguarded opening"
# How the five labels are given: see `simulate_labelled_days`.
LABELLINGS = {
    "five right": {},
    "a false one labelled real": {"mislabelled_index": 2},
    "a real one labelled false": {"has_emergency": True},
    "none": None,
}


def measure_house(nuisance, seed):
    """Yield the counts for each of LABELLINGS."""
    rng = random.Random(seed)
    house = generate_house(rng, has_pets=False)
    text = build_home_text(house)
    ordinary = simulate_household(house, rng, LATER_DAY_COUNT, undeclared=[nuisance])
    days = range(1, EMERGENCY_DAY_COUNT)
    eventful = simulate_household(house, rng, len(days) + 1, 1, [nuisance], days)
    results = {}

    def evaluate(home_text):
        home = parse_home(home_text)
        if (key := repr(home)) not in results:
            outcomes = assess_emergencies(house, eventful, *replay_simulation(home, eventful))
            results[key] = len(replay_simulation(home, ordinary)[0]), list(outcomes)
        return results[key]

    false_before, outcomes_before = evaluate(text)
    for labelling, options in LABELLINGS.items():
        messages, labels = simulate_labelled_days(house, nuisance, seed, **options or {})
        result = learn(text, "home", messages, labels if options is not None else [])
        false_after, outcomes = evaluate(result.text)
        counts = Counter(before=false_before, after=false_after)
        counts["houses at a tenth"] = 10 * false_after <= false_before
        titles = [suggestion.title for suggestion in result.suggestions]
        expected = f"steam at {find_steam_detector(house)}" if "steam" in nuisance else nuisance
        counts["named"] = any(expected in title for title in titles)
        for old, new in zip(outcomes_before, outcomes, strict=True):
            group = "unguarded" if new.name == UNGUARDED else "other"
            counts[group] += 1
            counts[f"{group} caught"] += new.delay < inf
            if group == "other" and new.delay == inf:
                print(f"{seed}, {labelling}: missed {new}; before, {old.delay}", file=sys.stderr)
            counts[f"{group} caught before"] += old.delay < inf
        yield labelling, counts


def print_table(nuisances, house_count, seed):
    print(
        "| Nuisance | Labels | False incidents | After learning | Houses at a tenth | Cause named "
        "| Fires, leaks and entries caught | Burglaries with no entry seen caught |"
    )
    print("|---|---|" + "--:|" * 6)
    for nuisance in nuisances:
        totals = {labelling: Counter() for labelling in LABELLINGS}
        for index in range(house_count):
            for labelling, counts in measure_house(nuisance, f"{seed}/{nuisance}/{index}"):
                totals[labelling].update(counts)
        for labelling, total in totals.items():
            cells = [nuisance, labelling, total["before"]]
            cells += [f"{total['after']} ({total['after'] / max(1, total['before']):.1%})"]
            cells += [f"{total[key]} of {house_count}" for key in ("houses at a tenth", "named")]
            cells += [
                f"{total[f'{group} caught before']} → {total[f'{group} caught']} of {total[group]}"
                for group in ("other", "unguarded")
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_timing():
    """Run `edged suggest` on 90 days of a 50-sensor home in which every incident is labelled."""
    rng = random.Random(0)
    house = generate_house(rng, has_pets=False)
    devices, rooms = dict(house.devices), dict(house.device_rooms)
    while len(devices) < 50:
        room, (suffix, kind) = (
            rng.choice(house.rooms),
            rng.choice([("motion", "motion"), ("window", "contact"), ("smoke", "smoke")]),
        )
        name = f"{room} {len(devices)} {suffix}"
        devices[name], rooms[name] = kind, room
    house = replace(house, devices=devices, device_rooms=rooms)
    text = build_home_text(house)
    messages = simulate_household(house, rng, 90, undeclared=["pet", "long steam"]).messages
    labels = list(label_incidents(parse_home(text), messages))
    with tempfile.TemporaryDirectory() as name:
        home, history, label_file = (Path(name) / n for n in ("home.yaml", "history", "labels.csv"))
        home.write_text(text)
        lines = (
            {"tst": time, "topic": topic, "payload": payload.decode(), "retain": retained}
            for time, topic, payload, retained in messages
        )
        history.write_text("".join(json.dumps(line) + "\n" for line in lines))
        rows = (f"{format_timestamp(a)},{format_timestamp(b)},{cause}\n" for a, b, cause in labels)
        label_file.write_text("start,end,cause\n" + "".join(rows))
        # A child inherits its parent's peak memory, so a small process starts the command.
        program = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)\n"
        program += "usage = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        program += (
            "print(f'{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss >> 10} MiB')"
        )
        print(f"{len(messages):,} messages, {len(labels)} labels", flush=True)
        command = [sys.executable, "-m", "edged", "suggest", home, "--history", history]
        subprocess.run(
            [sys.executable, "-c", program, *command, "--labels", label_file], check=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--houses", type=int, default=10)
    parser.add_argument("--nuisances", nargs="+", default=["pet", "vacuum", "sun", "long steam"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timing", action="store_true", help="time `edged suggest` instead")
    args = parser.parse_args()
    if args.timing:
        print_timing()
    else:
        print_table(args.nuisances, args.houses, args.seed)


if __name__ == "__main__":
    main()
