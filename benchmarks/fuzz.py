"""Fuzzes the payload, command, home-file and history readers under memory and time limits."""

import argparse
import faulthandler
import resource
import tempfile
import traceback
from pathlib import Path
from random import Random

from tests.support.fuzzing import READERS

MAX_MEMORY_BYTES = 1 << 30
CASE_TIMEOUT_SECONDS = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="for each reader")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    crashes = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, fuzz in READERS.items():
            for seed in range(args.first_seed, args.first_seed + args.cases):
                faulthandler.dump_traceback_later(CASE_TIMEOUT_SECONDS, exit=True)
                try:
                    fuzz(Random(seed), Path(directory))
                except Exception as error:
                    location = traceback.extract_tb(error.__traceback__)[-1][:2]
                    crashes.setdefault(location, f"{name} seed {seed}\n{traceback.format_exc(-3)}")
            print(f"{name}: {args.cases:,} cases")
    print(*crashes.values(), f"{len(crashes)} kinds of crash", sep="\n")
    raise SystemExit(bool(crashes))


if __name__ == "__main__":
    main()
