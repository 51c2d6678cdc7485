"""Times calls in a new process, so that no cache is warm, and prints the seconds as JSON.

python -m benchmarks.harness.cold_start_timing FUNCTION HOME
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import yaml

from benchmarks.harness.synthetic_homes import Data, build_report

SIMULATED_SECONDS = 600


def time_call(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start_time = perf_counter()
    result = call(*arguments)
    return perf_counter() - start_time, result


def time_python_api(path: Path, data: Data) -> dict[str, float]:
    start_time = perf_counter()
    from edged import Engine, load_home, what_if

    import_seconds = perf_counter() - start_time
    load_seconds, home = time_call(load_home, path)
    build_seconds, engine = time_call(Engine, home, 0.0)
    rng = random.Random(0)
    for sensor in data["sensors"].values():
        engine.receive(*build_report(sensor, False, rng), 0.0)
    smoke = build_report(data["sensors"]["smoke0"], True, rng)
    return {
        "import": import_seconds,
        "load_home": load_seconds,
        "Engine": build_seconds,
        "receive, first alarm": time_call(engine.receive, *smoke, 1.0)[0],
        "what_if": time_call(what_if, home, {"smoke0": "alarm", "smoke1": "alarm"})[0],
    }


def time_sequential_alarms(path: Path, data: Data) -> dict[str, float]:
    """Put every sensor in alarm, in random order, and time those calls and the later timers."""
    from edged import Engine, load_home

    rng, sensors = random.Random(0), list(data["sensors"].values())
    rng.shuffle(sensors)
    engine, now = Engine(load_home(path), 0.0), 0.0
    for sensor in sensors:
        engine.receive(*build_report(sensor, False, rng), now)
    alarm_seconds, timer_seconds, published = [], [], []
    for sensor in sensors:
        now += 0.01
        seconds, publications = time_call(engine.receive, *build_report(sensor, True, rng), now)
        alarm_seconds.append(seconds)
        published += publications
    _require_alert(published)
    while engine.wake_at < SIMULATED_SECONDS:
        timer_seconds.append(time_call(engine.advance, engine.wake_at)[0])
    return {
        "slowest alarm, the first included": max(alarm_seconds),
        "slowest timer after it": max(timer_seconds),
    }


def time_simultaneous_alarms(path: Path, data: Data) -> dict[str, float]:
    """Time the first evaluation of a new engine that has a retained alarm from every sensor."""
    from edged import Engine, load_home

    rng, engine = random.Random(0), Engine(load_home(path), 0.0)
    for sensor in data["sensors"].values():
        engine.receive(*build_report(sensor, True, rng), 0.0, retained=True)
    seconds, published = time_call(engine.advance, 0.0)
    _require_alert(published)
    return {"all at once, at the start": seconds}


def _require_alert(published: list[Any]) -> None:
    if not any("/alerts/" in publication.topic for publication in published):
        sys.exit("no alert was published, although every sensor is in alarm")


if __name__ == "__main__":
    benchmark = {
        function.__name__: function
        for function in (time_python_api, time_sequential_alarms, time_simultaneous_alarms)
    }[sys.argv[1]]
    home_file = Path(sys.argv[2])
    print(json.dumps(benchmark(home_file, yaml.load(home_file.read_text(), yaml.CSafeLoader))))
