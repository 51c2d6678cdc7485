"""Whether each emergency alerts, under one incident id, among seeded faults on a real Mosquitto."""

import argparse
import sys
from tempfile import TemporaryDirectory

from tests.support.emergency_simulation import EmergencySimulation


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.emergencies", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--emergencies", type=int, default=10, help="for each seed")
    args = parser.parse_args()
    print("| Seed | Emergencies | Faults | Missed | Under several incident ids | False alerts |")
    print("| --- " * 6 + "|")
    has_failed = False
    for seed in args.seeds:
        with TemporaryDirectory() as directory:
            simulation = EmergencySimulation(directory, seed, args.emergencies)
            *counts, false_count = simulation.run_emergencies()
        errors = counts.count(0), sum(count > 1 for count in counts), false_count
        cells = seed, len(counts), simulation.fault_count, *errors
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        has_failed |= any(errors)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
