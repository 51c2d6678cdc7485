"""Times the Python API of whichever edged is on PYTHONPATH, and prints the results as JSON.

    python engine_timing.py alarms|reports|build|what_if HOME [HISTORY]

It imports nothing from this repository but `edged`, so that it also runs against a release.
"""

import json
import sys
import tracemalloc
from statistics import median
from time import process_time

from edged import Engine, load_home, read_history, what_if

# Copying this between two alarms evicts the CPU's private caches, as an idle period does.
EVICTION_BYTES = 8 << 20
ENGINE_COUNT = 30


class Driver:
    """Calls an engine as the daemon does, and takes the records that it would store."""

    def __init__(self, home_path: str, history_path: str) -> None:
        self.messages = list(read_history(history_path))
        self.engine = Engine(load_home(home_path), self.messages[0].time)
        take_changes = getattr(self.engine, "take_changes", None)
        self.take_records = take_changes or self.engine.take_records
        while self.messages[0].retained:
            time, topic, payload, retained = self.messages.pop(0)
            self.engine.receive(topic, payload, time, retained)
        self.run_timers(self.messages[0].time)

    def run_timers(self, time: float) -> None:
        while (wake_at := self.engine.wake_at) < time:
            self.engine.advance(wake_at)
            self.take_records()


def time_alarms(home_path: str, history_path: str) -> dict[str, float]:
    """Evidence that has occurred before is answered from a cache, so it is timed separately."""
    driver, posteriors = Driver(home_path, history_path), set()
    latencies: dict[bool, list[float]] = {False: [], True: []}
    buffer = bytearray(EVICTION_BYTES)
    for time, topic, payload, _ in driver.messages:
        driver.run_timers(time)
        bytes(buffer)
        start = process_time()
        publications = driver.engine.receive(topic, payload, time)
        seconds = process_time() - start
        if publications and "/alerts/" in publications[0].topic:
            posterior = publications[0].payload["posterior"]
            latencies[posterior in posteriors].append(seconds)
            posteriors.add(posterior)
        driver.take_records()
    driver = Driver(home_path, history_path)
    start = process_time()
    for time, topic, payload, _ in driver.messages:
        driver.run_timers(time)
        driver.engine.receive(topic, payload, time)
        driver.take_records()
    seconds = (process_time() - start) / len(driver.messages)
    return {
        "to alert on new evidence, us": 1e6 * median(latencies[False]),
        "to alert on recurring evidence, us": 1e6 * median(latencies[True]),
        "each alarm or clear in all, us": 1e6 * seconds,
    }


def time_reports(home_path: str, history_path: str) -> dict[str, float]:
    driver = Driver(home_path, history_path)
    start = process_time()
    for time, topic, payload, _ in driver.messages:
        driver.engine.receive(topic, payload, time)
    return {"us": 1e6 * (process_time() - start) / len(driver.messages)}


def time_build(home_path: str) -> dict[str, float]:
    def start_engines() -> list[Engine]:
        engines = [Engine(home, 0.0) for home in homes]
        for engine in engines:
            engine.advance(0.0)
        return engines

    homes = [load_home(home_path) for _ in range(ENGINE_COUNT)]
    start = process_time()
    start_engines()
    seconds = process_time() - start
    homes = [load_home(home_path) for _ in range(ENGINE_COUNT)]
    tracemalloc.start()
    engines = start_engines()
    kib = tracemalloc.get_traced_memory()[0] / 1024
    return {"ms": 1e3 * seconds / len(engines), "KiB": kib / len(engines)}


def time_what_if(home_path: str) -> dict[str, float]:
    home = load_home(home_path)
    names = [name for name in home.sensors if "smoke" in name][:2]
    start = process_time()
    for after in range(1, 11):
        what_if(home, dict.fromkeys(names, "alarm"), after=10.0 * after)
    return {"ms": 100 * (process_time() - start)}


if __name__ == "__main__":
    print(json.dumps(globals()[f"time_{sys.argv[1]}"](*sys.argv[2:])))
