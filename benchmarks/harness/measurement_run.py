"""The measures of latency_comparison for one home size. Systems alternate within each measure."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness.home_assistant import HomeAssistant
from benchmarks.harness.load_generator import LoadGenerator
from benchmarks.harness.profiler import profile_process
from benchmarks.harness.slow_disk import COMMIT_WAIT_SECONDS, SlowDisk
from benchmarks.harness.synthetic_homes import build_rooms
from benchmarks.harness.system_under_test import (
    EchoProcess,
    EdgedProcess,
    PresetEdgedProcess,
    SystemUnderTest,
)
from benchmarks.harness.table import compute_percentile, print_progress
from tests.support.broker import Broker

EDGED, HASS, ECHO, SLOW = "edged", "hass", "echo", "slow"
MEASURES = ("start", "idle", "p50", "alarm-cpu", "report-cpu", "memory", "rate", "fsync", "p99")
NO_NAGLE = "set_tcp_nodelay true"
ALARMS_PER_ROUND = 25
# A rate is sustained if the last alert is at most this fraction of the trial late. Otherwise a
# large queue would count as throughput.
MAX_OVERRUN_FRACTION = 0.05

Results = dict[str, dict[str, float]]  # by measure, then system


@dataclass
class MeasurementRun:
    sensor_count: int
    names: Sequence[str]
    effort: float
    python: Path
    home_assistant: Path | None
    profile_directory: Path | None
    uses_preset: bool

    def run(self, measures: Sequence[str]) -> Results:
        self.results: Results = defaultdict(dict)
        methods = {
            "start": self._measure_start,
            "idle": self._measure_idle,
            "p50": self._measure_p50,
            "alarm-cpu": self._measure_alarm_cpu,
            "report-cpu": self._measure_report_cpu,
            "memory": self._measure_memory,
            "rate": self._measure_rate,
        }
        if selected := [measure for measure in methods if measure in measures]:
            with self._start_systems(self.names, NO_NAGLE) as generators:
                for measure in selected:
                    with self._prepare_measure(measure, generators):
                        methods[measure](generators)
        if "fsync" in measures and EDGED in self.names:
            with (
                self._start_systems([EDGED, SLOW], NO_NAGLE) as generators,
                self._prepare_measure("fsync", generators),
            ):
                self._measure_fsync(generators)
        if "p99" in measures:
            with (
                self._start_systems(self.names) as generators,
                self._prepare_measure("p99", generators),
            ):
                self._measure_p99(generators)
        return self.results

    @contextmanager
    def _start_systems(
        self, names: Sequence[str], *broker_settings: str
    ) -> Iterator[dict[str, LoadGenerator]]:
        """Start the named systems on one new broker and warm them up."""
        with ExitStack() as stack:
            directory = Path(stack.enter_context(TemporaryDirectory(prefix="latency-")))
            port = stack.enter_context(Broker(directory / "broker", *broker_settings)).port
            generators = {}
            # The slow-disk measure needs two overlapping alarms to open separate incidents.
            uses_preset = self.uses_preset and SLOW not in names
            for name in names:
                system = self._create_system(name, directory, port, uses_preset)
                stack.enter_context(system)
                if uses_preset:  # overlapping alarms would be one incident in edged
                    system.messages.max_overlap = 0
                if name == SLOW:
                    self._slow_disk = SlowDisk(system)
                    stack.callback(self._slow_disk.close)
                generator = generators[name] = LoadGenerator(system, port)
                stack.callback(generator.client.close)
                # The first start compiles bytecode and creates stores, so it is not measured.
                generator.start()
                system.stop()
                generator.start()
                generator.measure_cpu_per_alarm(0.2)
            yield generators

    def _create_system(
        self, name: str, directory: Path, port: int, uses_preset: bool
    ) -> SystemUnderTest:
        rooms = build_rooms(name, self.sensor_count)
        if name == HASS:
            return HomeAssistant(name, directory, port, rooms, self.home_assistant)
        if name == ECHO:
            return EchoProcess(name, directory, port, rooms, self.python)
        process_class = PresetEdgedProcess if uses_preset else EdgedProcess
        return process_class(name, directory, port, [rooms], self.python)

    @contextmanager
    def _prepare_measure(
        self, measure: str, generators: dict[str, LoadGenerator]
    ) -> Iterator[None]:
        print_progress(f"{self.sensor_count} sensors: {measure}")
        with ExitStack() as stack:
            sends_messages = measure not in ("start", "idle", "memory")
            for generator in generators.values() if sends_messages else ():
                generator.reset()
            if sends_messages and self.profile_directory and EDGED in generators:
                stacks = self.profile_directory / f"{measure}-{self.sensor_count}.txt"
                stack.enter_context(profile_process(generators[EDGED].system.process.pid, stacks))
            yield

    def _sample_round_robin(
        self,
        generators: dict[str, LoadGenerator],
        round_count: int,
        measure: Callable[[LoadGenerator], list[float]],
    ) -> dict[str, list[float]]:
        samples = defaultdict(list)
        for _ in range(math.ceil(round_count * self.effort)):
            for name, generator in generators.items():
                samples[name] += measure(generator)
        return samples

    def _record_percentile(
        self, measure: str, samples: dict[str, list[float]], scale: float, fraction: float = 0.5
    ) -> None:
        for name, values in samples.items():
            self.results[measure][name] = scale * compute_percentile(values, fraction)

    def _measure_start(self, generators: dict[str, LoadGenerator]) -> None:
        def restart(generator: LoadGenerator) -> list[float]:
            generator.system.stop()
            return [generator.start()]

        self._record_percentile("start", self._sample_round_robin(generators, 3, restart), 1)

    def _measure_idle(self, generators: dict[str, LoadGenerator]) -> None:
        systems, seconds = [generator.system for generator in generators.values()], 20 * self.effort
        time.sleep(2)
        before = [(system.get_cpu_seconds(), system.get_file_versions()) for system in systems]
        time.sleep(seconds)
        for system, (cpu_start_seconds, files) in zip(systems, before, strict=True):
            self.results["idle"][system.name] = (
                100 * (system.get_cpu_seconds() - cpu_start_seconds) / seconds
            )
            self.results["idle-writes"][system.name] = len(system.get_file_versions() - files)

    def _measure_p50(self, generators: dict[str, LoadGenerator]) -> None:
        self._record_percentile(
            "p50", self._sample_round_robin(generators, 5, _measure_latencies), 1e3
        )

    def _measure_p99(self, generators: dict[str, LoadGenerator]) -> None:
        self._record_percentile(
            "p99", self._sample_round_robin(generators, 12, _measure_latencies), 1e3, 0.99
        )

    def _measure_alarm_cpu(self, generators: dict[str, LoadGenerator]) -> None:
        samples = self._sample_round_robin(
            generators, 5, lambda generator: [generator.measure_cpu_per_alarm(0.7)]
        )
        self._record_percentile("alarm-cpu", samples, 1e6)

    def _measure_report_cpu(self, generators: dict[str, LoadGenerator]) -> None:
        samples = self._sample_round_robin(
            generators, 5, lambda generator: [generator.measure_cpu_per_report(0.4)]
        )
        self._record_percentile("report-cpu", samples, 1e6)

    def _measure_memory(
        self, generators: dict[str, LoadGenerator], measure: str = "memory"
    ) -> None:
        for name, generator in generators.items():
            self.results[measure][name] = generator.system.get_memory_mib()

    def _measure_rate(self, generators: dict[str, LoadGenerator]) -> None:
        seconds = max(1.0, 2.5 * self.effort)
        searches = {
            name: _search_rate(generator, seconds) for name, generator in generators.items()
        }
        while searches:
            for name, search in list(searches.items()):
                if (best := next(search, None)) is None:
                    del searches[name]
                else:
                    self.results["rate"][name] = best
        self._measure_memory(generators, "memory-overloaded")

    def _measure_fsync(self, generators: dict[str, LoadGenerator]) -> None:
        single = self._sample_round_robin(
            generators, 25, lambda generator: [generator.measure_single_alarm(COMMIT_WAIT_SECONDS)]
        )
        self.results["fsync-none"][EDGED] = 1e3 * median(single[EDGED])
        self.results["fsync-lone"][EDGED] = 1e3 * median(single[SLOW])
        during = self._sample_round_robin(
            {EDGED: generators[SLOW]},
            30,
            lambda generator: [self._slow_disk.measure_alarm_during_commit(generator)],
        )
        self._record_percentile("fsync-during", during, 1e3, 0.9)


def _measure_latencies(generator: LoadGenerator) -> list[float]:
    """Measure consecutive alarms, because a Nagle stall shows only at a steady pace."""
    return [generator.measure_single_alarm() for _ in range(ALARMS_PER_ROUND)]


def _search_rate(generator: LoadGenerator, seconds: float) -> Iterator[float]:
    """Yield the best sustained rate after each trial, until it is known to within 7%."""
    rate, sustained_rate, failed_rate = 1 / generator.measure_cpu_per_alarm(0.3), 0.0, math.inf
    while failed_rate > 1.07 * sustained_rate and rate > 10:
        trial = generator.send_at_fixed_rate(
            generator.messages.generate_stream(round(rate * seconds)), seconds
        )
        if trial.overrun_seconds <= MAX_OVERRUN_FRACTION * seconds:
            sustained_rate = rate
        else:
            failed_rate = rate
        generator.reset()
        yield sustained_rate
        if sustained_rate and failed_rate < math.inf:
            rate = math.sqrt(sustained_rate * failed_rate)
        else:
            rate *= 1.3 if sustained_rate else 1 / 1.3
