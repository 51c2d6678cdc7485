"""One daemon serving many homes, and the cost of a message as homes and sensors multiply."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness.load_generator import ALERT_TIMEOUT_SECONDS, LoadGenerator
from benchmarks.harness.profiler import profile_process
from benchmarks.harness.synthetic_homes import HINT_CHANGES_PER_ALARM, build_rooms
from benchmarks.harness.system_under_test import BenchmarkError, EdgedProcess
from benchmarks.harness.table import (
    compute_percentile,
    format_target_result,
    format_value,
    print_machine,
    print_progress,
    print_table,
)
from tests.support.broker import Broker

SENSOR_COUNT = 30
MESSAGES_PER_SECOND = 2000
REPORTS_PER_ALARM = 18  # so that one message in twenty is an alarm
MAX_START_SECONDS, MAX_MEMORY_MIB, MAX_P99_MS = 20, 400, 10
# Caches and noise alone move a cost by up to this much.
MAX_COST_RATIO = 1.5


@contextmanager
def create_load_generator(home_count: int, sensor_count: int) -> Iterator[LoadGenerator]:
    """Prepare a stopped daemon with distinct homes, on its own default Mosquitto."""
    print_progress(f"writing homes: {home_count:,} of {sensor_count:,} sensors")
    rooms = [build_rooms(f"home{index}", sensor_count, seed=index) for index in range(home_count)]
    with (
        TemporaryDirectory(prefix="scale-") as directory,
        Broker(Path(directory, "broker")) as broker,
    ):
        edged = EdgedProcess("edged", Path(directory), broker.port, rooms)
        generator = LoadGenerator(edged, broker.port)
        with edged, closing(generator.client):
            yield generator


def benchmark_many_homes(home_count: int, seconds: float, profile_directory: Path | None) -> None:
    with create_load_generator(1, SENSOR_COUNT) as generator:
        generator.start()  # compiles bytecode
    with create_load_generator(home_count, SENSOR_COUNT) as generator:
        edged = generator.system
        print_progress("starting, with a report from every sensor")
        first_start = generator.start()
        idle_mib = edged.get_memory_mib()
        print_progress(f"{MESSAGES_PER_SECOND:,} messages a second")
        messages_per_alarm = 2 + HINT_CHANGES_PER_ALARM + REPORTS_PER_ALARM
        alarms = round(MESSAGES_PER_SECOND * seconds / messages_per_alarm)
        cpu_start_seconds = edged.get_cpu_seconds()
        with (
            profile_process(edged.process.pid, profile_directory / "homes.txt")
            if profile_directory
            else nullcontext()
        ):
            load = generator.send_at_fixed_rate(
                generator.messages.generate_stream(alarms, REPORTS_PER_ALARM),
                seconds,
                ALERT_TIMEOUT_SECONDS,
            )
        if not load.latencies:
            raise edged.build_error("sent no alert, or an incorrect one, under load")
        cpu_fraction, loaded_mib = (
            (edged.get_cpu_seconds() - cpu_start_seconds) / seconds,
            edged.get_memory_mib(),
        )
        print_progress("restarting")
        edged.stop()
        restart = generator.start()
        restarted_mib = edged.get_memory_mib()
    rows = [
        _format_row("First start to first alert", first_start, "s", MAX_START_SECONDS),
        _format_row("Restart to first alert", restart, "s", MAX_START_SECONDS),
        _format_row("Memory, every sensor reported", idle_mib, "MiB", MAX_MEMORY_MIB),
        _format_row("Memory, after the load", loaded_mib, "MiB", MAX_MEMORY_MIB),
        _format_row("Memory, after the restart", restarted_mib, "MiB", MAX_MEMORY_MIB),
        _format_row("Alarm to alert, p50", 1e3 * median(load.latencies), "ms"),
        _format_row(
            f"p99 of {alarms:,} alarms",
            1e3 * compute_percentile(load.latencies, 0.99),
            "ms",
            MAX_P99_MS,
        ),
        _format_row("The slowest", 1e3 * max(load.latencies), "ms"),
        _format_row("Share of a core", 100 * cpu_fraction, "%"),
    ]
    title = (
        f"{home_count:,} homes of {SENSOR_COUNT} sensors, {MESSAGES_PER_SECOND:,} messages a second"
    )
    print_table(title, ["Measure", "edged", "Target"], rows)


def _format_row(title: str, value: float, unit: str, limit: float | None = None) -> list[str]:
    target = f"{format_target_result(value < limit)} (< {limit} {unit})" if limit else ""
    return [title, format_value(value, unit), target]


def benchmark_cost_growth(max_home_count: int, seconds: float) -> None:
    shapes = [(1, SENSOR_COUNT), (1, 10 * SENSOR_COUNT), (1, 100 * SENSOR_COUNT)]
    shapes += [
        (home_count, SENSOR_COUNT)
        for home_count in (max_home_count // 10, max_home_count)
        if home_count > 1
    ]
    costs = {shape: ([], []) for shape in shapes}
    with ExitStack() as stack:
        generators = {shape: stack.enter_context(create_load_generator(*shape)) for shape in shapes}
        print_progress("starting them")
        for generator in generators.values():
            generator.start()
        print_progress("loading them in turn")
        for _ in range(max(1, round(seconds / 4))):
            for shape, generator in generators.items():
                alarms, reports = costs[shape]
                alarms.append(generator.measure_cpu_per_alarm(0.5))
                reports.append(generator.measure_cpu_per_report(0.3))
    rows, smallest = [], [median(samples) for samples in costs[shapes[0]]]
    for (home_count, sensor_count), sample_lists in costs.items():
        alarm, report = map(median, sample_lists)
        ratios = alarm / smallest[0], report / smallest[1]
        rows.append(
            [
                f"{home_count:,}",
                f"{sensor_count:,}",
                f"{format_value(1e6 * alarm, 'µs')} ({ratios[0]:.2f}x)",
                f"{format_value(1e6 * report, 'µs')} ({ratios[1]:.2f}x)",
                f"{format_target_result(max(ratios) <= MAX_COST_RATIO)} (<= {MAX_COST_RATIO}x)"
                if rows
                else "",
            ]
        )
    header = ["Homes", "Sensors each", "CPU per alarm", "CPU per report of no change", "Target"]
    print_table("The cost of a message", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    add = parser.add_argument
    add("--only", choices=("homes", "growth"), help="one of the two tables")
    add("--homes", type=int, default=1000, help="(1000)")
    add("--seconds", type=float, default=20, help="of load (20)")
    add("--profile", type=Path, metavar="DIR", help="profile the many homes' load, with py-spy")
    args = parser.parse_args()
    if args.homes < 1 or args.seconds < 1:
        parser.error("--homes and --seconds must be at least 1")
    print_machine()
    if args.only != "growth":
        benchmark_many_homes(args.homes, args.seconds, args.profile)
    if args.only != "homes":
        benchmark_cost_growth(args.homes, args.seconds)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
