"""Times the commands and the Python API, at a typical home size and at ten times that size."""

import argparse
import json
import os
import re
import select
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import NamedTuple

from benchmarks import init_import_timing
from benchmarks.harness import synthetic_homes
from benchmarks.harness.system_under_test import (
    HARNESS_DIRECTORY,
    BenchmarkError,
    build_clean_environment,
)
from benchmarks.harness.table import (
    format_target_result,
    format_value,
    print_machine,
    print_progress,
    print_table,
)
from tests.support.broker import Broker, Daemon

ROOM_COUNT, DAY_COUNT = 6, 14
REPEAT_COUNT = 3
DISCOVERY_SECONDS = 0.5  # `init --seconds`, which is subtracted from its time
MAX_INTERACTIVE_SECONDS, MIN_REPLAY_RATE, MAX_WORST_CASE_SECONDS = 0.5, 50_000, 0.020
MAX_MEMORY_GROWTH = 1.1


class RunStats(NamedTuple):
    seconds: float
    peak_mib: float


def run_edged(*arguments: object) -> RunStats:
    command = [sys.executable, "-m", "edged", *map(str, arguments)]
    with TemporaryFile() as stderr_file:
        start_time = perf_counter()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr_file,
            env=build_clean_environment(),
        )
        # Not getrusage, whose peak starts at that of the parent.
        pidfd, peak_kib = os.pidfd_open(process.pid), 0
        while not select.select([pidfd], [], [], 0.02)[0]:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
        seconds = perf_counter() - start_time
        os.close(pidfd)
        if process.wait():
            stderr_file.seek(0)
            raise BenchmarkError(
                f"edged {arguments[0]} failed:\n{stderr_file.read().decode()[-2000:]}"
            )
    return RunStats(seconds, peak_kib / 1024)


def measure_median(measure: Callable[[], float]) -> float:
    measure()  # compiles bytecode
    return median(measure() for _ in range(REPEAT_COUNT))


class HistoryFile(NamedTuple):
    path: Path
    line_count: int


class BenchmarkFixture:
    """A house and its files, each created on first use."""

    def __init__(self, directory: Path, rooms: int, days: int) -> None:
        self.directory = directory / f"{rooms}-rooms-{days}-days"
        self.rooms, self.days = rooms, days
        self.data = synthetic_homes.build_house(rooms)
        self.home = synthetic_homes.save_home(self.data, self.directory)
        self.title = f"{len(self.data['sensors'])} sensors"

    def _write_history(self, name: str, events: Iterable[synthetic_homes.Event]) -> HistoryFile:
        path = self.directory / f"{name}.jsonl"
        return HistoryFile(path, synthetic_homes.save_history(events, path))

    @cached_property
    def history(self) -> HistoryFile:
        return self._write_history("history", synthetic_homes.simulate_events(self.data, self.days))

    @cached_property
    def changes(self) -> HistoryFile:
        return self._write_history(
            "changes",
            (e for e in synthetic_homes.simulate_events(self.data, self.days) if e.is_change),
        )

    @cached_property
    def one_line(self) -> HistoryFile:
        return self._write_history(
            "one-line", islice(synthetic_homes.simulate_events(self.data, 1), 1)
        )

    @cached_property
    def label_arguments(self) -> list[object]:
        synthetic_homes.save_labels(self.days, labels := self.directory / "labels.csv")
        return ["--history", self.history.path, "--labels", labels]

    def prepare_output_path(self, name: str) -> Path:
        (path := self.directory / name).unlink(missing_ok=True)
        return path

    def time_command(self, *arguments: object, output_name: str | None = None) -> float:
        def run_once() -> float:
            options = ["--out", self.prepare_output_path(output_name)] if output_name else []
            return run_edged(*arguments, *options).seconds

        return measure_median(run_once)

    @contextmanager
    def start_daemon(self) -> Iterator[Daemon]:
        with (
            TemporaryDirectory(dir=self.directory) as directory,
            Broker(directory) as broker,
            Daemon(directory, broker.url, self.home) as daemon,
        ):
            yield daemon

    def time_status(self) -> float:
        with self.start_daemon() as daemon:
            return self.time_command("status", "--state-dir", daemon.state_dir)

    def time_reload(self) -> float:
        def reload() -> float:
            count = len(daemon.get_events("reloaded")) + 1
            synthetic_homes.save_home(self.data | {"grace": f"{60 + count}s"}, self.directory)
            start_time = perf_counter()
            daemon.reload()
            if daemon.wait_for_event("reloaded", count=count)["bad"]:
                raise BenchmarkError(f"the reload was refused:\n{daemon.log}")
            return perf_counter() - start_time

        with self.start_daemon() as daemon:
            return measure_median(reload)

    def time_init(self) -> float:
        with Broker(self.directory / "broker") as broker:
            init_import_timing.publish_discovery(broker, self.rooms)
            options = ["--broker", broker.url, "--panel", synthetic_homes.PANEL]
            options += ["--seconds", DISCOVERY_SECONDS]
            return self.time_command("init", *options, output_name="init.yaml") - DISCOVERY_SECONDS

    def time_import(self) -> float:
        configuration = self.directory / "configuration.yaml"
        configuration.write_text(init_import_timing.build_configuration(self.rooms))
        return self.time_command("import", configuration, output_name="imported.yaml")


ALARMS = ("smoke0=alarm", "smoke1=alarm")
INTERACTIVE_COMMANDS: dict[str, Callable[[BenchmarkFixture], float]] = {
    "--help": lambda fixture: fixture.time_command("--help"),
    "check": lambda fixture: fixture.time_command("check", fixture.home),
    "explain": lambda fixture: fixture.time_command("explain", fixture.home, *ALARMS),
    "explain --after": lambda fixture: fixture.time_command(
        "explain", fixture.home, *ALARMS, "--after=90s"
    ),
    "status": BenchmarkFixture.time_status,
    "init, less listening": BenchmarkFixture.time_init,
    "import": BenchmarkFixture.time_import,
    "reload": BenchmarkFixture.time_reload,
    "report": lambda fixture: fixture.time_command(
        "report", fixture.home, output_name="report.html"
    ),
}
HISTORY_COMMANDS: dict[str, Callable[[BenchmarkFixture], RunStats]] = {
    "explain --history": lambda fixture: run_edged(
        "explain", fixture.home, "--history", fixture.history.path
    ),
    "score": lambda fixture: run_edged("score", fixture.home, *fixture.label_arguments),
    "learn": lambda fixture: run_edged(
        "learn",
        fixture.home,
        *fixture.label_arguments,
        "--out",
        fixture.prepare_output_path("learnt.yaml"),
    ),
}


def benchmark_commands(
    fixtures: list[BenchmarkFixture], is_selected: Callable[[str], bool]
) -> None:
    rows = []
    for name in filter(is_selected, INTERACTIVE_COMMANDS):
        print_progress(name)
        times = [INTERACTIVE_COMMANDS[name](fixture) for fixture in fixtures]
        is_met = times[0] <= MAX_INTERACTIVE_SECONDS
        target = f"{format_target_result(is_met)} (<= {MAX_INTERACTIVE_SECONDS} s)"
        rows.append([name, *(format_value(seconds, "s") for seconds in times), target])
    print_table(
        "Commands", ["Command", *(fixture.title for fixture in fixtures), "Target, usual"], rows
    )


def benchmark_replay(fixtures: list[BenchmarkFixture]) -> None:
    rows = []
    for mix, attribute in (("usual mix", "history"), ("changes only", "changes")):
        first_peak = None
        for fixture in fixtures:
            print_progress(f"replay: {fixture.title}, {fixture.days} days, {mix}")
            history = getattr(fixture, attribute)
            start = fixture.time_command("replay", fixture.home, fixture.one_line.path, "--json")
            run = run_edged("replay", fixture.home, history.path, "--json")
            rate = history.line_count / (run.seconds - start)
            targets = [f"{format_target_result(rate >= MIN_REPLAY_RATE)} (>= {MIN_REPLAY_RATE:,})"]
            first_peak = first_peak or run.peak_mib
            if fixture.days > fixtures[0].days:
                is_constant = run.peak_mib <= MAX_MEMORY_GROWTH * first_peak
                targets.append(f"{format_target_result(is_constant)} (constant memory)")
            results = [
                format_value(history.line_count),
                format_value(run.seconds, "s"),
                format_value(rate),
            ]
            title = f"{fixture.title}, {fixture.days} days, {mix}"
            rows.append([title, *results, format_value(run.peak_mib, "MiB"), "; ".join(targets)])
    print_table("replay", ["History", "Messages", "Time", "Per second", "Memory", "Target"], rows)


def benchmark_history_commands(
    fixtures: list[BenchmarkFixture], is_selected: Callable[[str], bool]
) -> None:
    rows = []
    for name in filter(is_selected, HISTORY_COMMANDS):
        print_progress(name)
        run_edged(name.split()[0], "--help")  # compiles most of its bytecode
        runs = [HISTORY_COMMANDS[name](fixture) for fixture in fixtures]
        rows.append(
            [name, *(f"{format_value(s, 's')}, {format_value(mib, 'MiB')}" for s, mib in runs)]
        )
    header = ["Command", *(f"{fixture.title}, {fixture.days} days" for fixture in fixtures)]
    print_table("Over a history", header, rows)


def time_in_subprocess(function: str, home: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.harness.cold_start_timing", function, home]
    environment = build_clean_environment() | {"OPENBLAS_NUM_THREADS": "1"}
    runs = [
        json.loads(
            subprocess.check_output(command, cwd=HARNESS_DIRECTORY.parents[1], env=environment)
        )
        for _ in range(1 + REPEAT_COUNT)
    ][1:]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def benchmark_python_api(fixtures: list[BenchmarkFixture]) -> None:
    print_progress("the Python API")
    timings = [time_in_subprocess("time_python_api", fixture.home) for fixture in fixtures]
    rows = [
        [name, *(format_value(1e3 * timing[name], "ms") for timing in timings)]
        for name in timings[0]
    ]
    print_table(
        "The Python API, first calls", ["Call", *(fixture.title for fixture in fixtures)], rows
    )


def benchmark_worst_cases(directory: Path) -> None:
    print_progress("the hard cases")
    rows = []
    for title, data in (
        ("A sensor with 100 causes", synthetic_homes.build_many_cause_home(100)),
        ("40 rooms, all 200 alarms", synthetic_homes.build_house(40)),
    ):
        home = synthetic_homes.save_home(data, directory / "hard")
        timings = time_in_subprocess("time_sequential_alarms", home) | time_in_subprocess(
            "time_simultaneous_alarms", home
        )
        for name, seconds in timings.items():
            is_met = seconds < MAX_WORST_CASE_SECONDS
            target = f"{format_target_result(is_met)} (< {1e3 * MAX_WORST_CASE_SECONDS:g} ms)"
            rows.append([f"{title}: {name}", format_value(1e3 * seconds, "ms"), target])
    print_table("Hard cases", ["Case", "Time", "Target"], rows)


def main() -> None:
    names = list(
        dict.fromkeys(_get_first_word(name) for name in (*INTERACTIVE_COMMANDS, *HISTORY_COMMANDS))
    )
    parser = argparse.ArgumentParser(prog="python -m benchmarks.api_scaling", description=__doc__)
    add = parser.add_argument
    choices = [*names, "replay", "api", "hard"]
    add("--only", nargs="+", choices=choices, default=choices, help="what to time (all)")
    add("--usual", action="store_true", help="leave out ten times the size")
    add("--keep", type=Path, metavar="DIR", help="leave the homes and histories here, to profile")
    args = parser.parse_args()

    def is_selected(name: str) -> bool:
        return _get_first_word(name) in args.only

    print_machine()
    with TemporaryDirectory(prefix="api-scaling-") as temporary:
        directory = (args.keep or Path(temporary)).absolute()
        shapes = [
            (ROOM_COUNT, DAY_COUNT),
            (10 * ROOM_COUNT, DAY_COUNT),
            (ROOM_COUNT, 10 * DAY_COUNT),
        ]
        fixtures = [
            BenchmarkFixture(directory, *shape) for shape in shapes[: 1 if args.usual else None]
        ]
        if any(map(is_selected, INTERACTIVE_COMMANDS)):
            benchmark_commands(fixtures[:2], is_selected)
        if is_selected("api"):
            benchmark_python_api(fixtures[:2])
        if is_selected("hard"):
            benchmark_worst_cases(directory)
        if is_selected("replay"):
            benchmark_replay(fixtures)
        if any(map(is_selected, HISTORY_COMMANDS)):
            benchmark_history_commands(fixtures, is_selected)


def _get_first_word(name: str) -> str:
    return name.split()[0].strip("-,")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
