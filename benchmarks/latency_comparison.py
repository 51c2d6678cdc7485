"""Compares edged with Home Assistant and a minimal paho echo. README.md has the method."""

import argparse
import operator
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.home_assistant import enter_network_namespace
from benchmarks.harness.measurement_run import ECHO, EDGED, HASS, MEASURES, MeasurementRun, Results
from benchmarks.harness.slow_disk import FSYNC_MS
from benchmarks.harness.system_under_test import BenchmarkError
from benchmarks.harness.table import format_target_result, format_value, print_machine, print_table

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, "=": operator.eq}
NAMES = {HASS: "Home Assistant", ECHO: "echo", "fsync-none": "a fast disk"}


class MetricTarget(NamedTuple):
    comparison: str
    limit: float
    relative_to: str | None = None  # a system, or another measure of edged


class MetricRow(NamedTuple):
    measure: str
    title: str
    unit: str
    targets: tuple[MetricTarget, ...] = ()


ROWS = (
    MetricRow(
        "p50",
        "Alarm to alert, p50",
        "ms",
        (MetricTarget("<=", 1 / 2, HASS), MetricTarget("<=", 1.4, ECHO)),
    ),
    MetricRow(
        "p99",
        "The same, p99, default Mosquitto",
        "ms",
        (MetricTarget("<=", 0.3, HASS), MetricTarget("<=", 1.5, ECHO)),
    ),
    MetricRow("rate", "Alarms a second, none lost", "", (MetricTarget(">=", 4, HASS),)),
    MetricRow("alarm-cpu", "CPU per alarm, under load", "µs", (MetricTarget("<=", 1 / 5, HASS),)),
    MetricRow(
        "report-cpu", "CPU per report of no change", "µs", (MetricTarget("<=", 1 / 2, HASS),)
    ),
    MetricRow("memory", "Memory", "MiB", (MetricTarget("<=", 1 / 4, HASS), MetricTarget("<", 60))),
    MetricRow("memory-overloaded", "Memory after overload", "MiB"),
    MetricRow("start", "Start to first alert", "s", (MetricTarget("<=", 1 / 5, HASS),)),
    MetricRow("idle", "Idle, share of a core", "%", (MetricTarget("<", 0.1),)),
    MetricRow("idle-writes", "Idle, files written", "", (MetricTarget("=", 0),)),
    MetricRow("fsync-none", "Lone alarm, p50, fast disk", "ms"),
    # A fifth allows for noise. An alarm that waited for the disk would take most of an fsync.
    MetricRow(
        "fsync-lone",
        f"The same, {FSYNC_MS} ms fsync",
        "ms",
        (MetricTarget("<=", 1.2, "fsync-none"),),
    ),
    MetricRow(
        "fsync-during", "Alarm during that fsync, p90", "ms", (MetricTarget("<", FSYNC_MS / 4),)
    ),
)


def evaluate_target(row: MetricRow, target: MetricTarget, results: Results) -> str:
    values = results[row.measure]
    if target.relative_to is None:
        limit_text, baseline = format_value(target.limit, row.unit), 1.0
    else:
        limit_text = f"{target.limit:.2g}x {NAMES[target.relative_to]}"
        baseline = values.get(target.relative_to, results.get(target.relative_to, {}).get(EDGED))
    if baseline is None or EDGED not in values:
        return ""
    is_met = COMPARISONS[target.comparison](values[EDGED], target.limit * baseline)
    return f"{format_target_result(is_met)} ({target.comparison} {limit_text})"


def format_cells(row: MetricRow, results: Results) -> list[str]:
    values = results[row.measure]
    ratios = [
        values[one] / values[other] if one in values and values.get(other) else None
        for one, other in ((EDGED, HASS), (EDGED, ECHO), (ECHO, HASS))
    ]
    target_results = [evaluate_target(row, target, results) for target in row.targets]
    return [
        row.title,
        *(format_value(values.get(name), row.unit) for name in (EDGED, HASS, ECHO)),
        *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios),
        "; ".join(filter(None, target_results)),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.latency_comparison", description=__doc__
    )
    add = parser.add_argument
    add("home_assistant", nargs="?", type=Path, metavar="VENV", help="Home Assistant's venv (none)")
    add("--only", nargs="+", choices=MEASURES, default=MEASURES, help="measures (all)")
    add("--systems", nargs="+", choices=(EDGED, HASS, ECHO), help="systems to run (all available)")
    add("--sensors", nargs="+", type=int, default=(12, 200), metavar="N", help="sizes (12 200)")
    add("--home", choices=("preset", "rooms"), default="preset", help="edged's model (preset)")
    add("--effort", type=float, default=1, help="scales the samples; 0.2 is a quick look (1)")
    add("--python", type=Path, default=Path(sys.executable), help="runs edged and the echo")
    add("--profile", type=Path, metavar="DIR", help="profile edged in each measure, with py-spy")
    args = parser.parse_args()
    args.systems = args.systems or [EDGED, *([HASS] if args.home_assistant else []), ECHO]
    if HASS in args.systems:
        if not (args.home_assistant and (args.home_assistant / "bin/hass").exists()):
            parser.error("VENV must hold bin/hass; benchmarks/README.md says how to install it")
        args.home_assistant = args.home_assistant.absolute()
    if min(args.sensors) < 8 or args.effort <= 0:
        parser.error("--sensors must be at least 8, and --effort above 0")
    return args


def main() -> None:
    args = parse_arguments()
    if HASS in args.systems:
        enter_network_namespace()
    print_machine()
    header = ["Measure", "edged", "Home Assistant", "Echo", "edged/HA", "edged/echo", "echo/HA"]
    for sensors in args.sensors:
        run = MeasurementRun(
            sensors,
            list(dict.fromkeys(args.systems)),
            args.effort,
            args.python.absolute(),
            args.home_assistant,
            args.profile,
            uses_preset=args.home == "preset",
        )
        results = run.run(args.only)
        rows = [format_cells(row, results) for row in ROWS if row.measure in results]
        print_table(f"{sensors} sensors", [*header, "Target"], rows)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
