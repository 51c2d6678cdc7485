"""Crashes, power cuts and broker faults at random moments, under load, on a real broker."""

import argparse
import statistics
import sys
from tempfile import TemporaryDirectory

from benchmarks.harness.other_brokers import BROKERS
from tests.support.fault_campaigns import FAULTS, run_campaign

FAULT_COUNTS = {"kill": 500, "power-cut": 200, "broker-restart": 100, "silence": 50}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--protocol", choices=("auto", "5", "3.1.1"), default="auto")
    parser.add_argument("--broker", choices=BROKERS, default="mosquitto")
    parser.add_argument("--effort", type=float, default=1, help="scales the number of faults")
    parser.add_argument("--interval", type=float, default=0.002, help="between alarms, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Fault | Times | Alarms | Lost | Under two ids | Ids used twice | Sent again ", end="")
    print("| Alerting again, median | Slowest |\n" + "| --- " * 9 + "|")
    failed = False
    for fault in args.only:
        fault_count = max(1, round(FAULT_COUNTS[fault] * args.effort))
        with TemporaryDirectory() as directory:
            result = run_campaign(
                directory,
                fault,
                fault_count,
                args.protocol,
                args.seed,
                broker_class=BROKERS[args.broker],
                interval=args.interval,
            )
        error_counts = [
            len(each) for each in (result.lost, result.with_multiple_ids, result.shared_ids)
        ]
        counts = [
            f"{count:,}"
            for count in (fault_count, result.alarm_count, *error_counts, result.resent_count)
        ]
        delays = [
            f"{statistic(result.recovery_seconds):.2f} s" for statistic in (statistics.median, max)
        ]
        print("|", " | ".join([fault, *counts, *delays]), "|", flush=True)
        failed |= any(error_counts)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
