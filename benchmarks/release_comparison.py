"""CPU time of the engine and the commands, as a ratio to another checkout on the same inputs.

    git worktree add ../release 38c66ba
    python -m benchmarks.release_comparison ../release [--only WORD...] [--seed 0] [--rounds 3]

The two checkouts take turns, and the least time of each counts. A "generated" home is the one that
each checkout's own `edged init` writes for the same devices. The other homes are the same file.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import synthetic_homes
from benchmarks.harness.system_under_test import HARNESS_DIRECTORY, build_clean_environment
from benchmarks.harness.table import format_value, print_machine, print_progress, print_table
from edged.engine.messages import Message
from tests.support.broker import Broker
from tests.support.household.house import generate_house
from tests.support.household.simulation import PANEL_TOPIC, START, simulate_household
from tests.support.scenarios import ZIGBEE_TYPES, build_announcements

EPISODE_COUNT, REPORT_COUNT = 60, 10_000
ROOM_DEVICE_TYPES = ("smoke", "motion", "contact", "water", "climate")

Figures = dict[str, float]


class Checkout:
    """Runs one checkout. Inputs are created on first use, in `directory`."""

    def __init__(self, path: Path, directory: Path, seed: int, day_scale: float) -> None:
        self.directory, self.seed, self.day_scale = directory, seed, day_scale
        self.name = path.name
        self.house = generate_house(random.Random(seed), has_pets=False)
        self._environment = build_clean_environment() | {
            "PYTHONPATH": str(path),
            "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),
            "OPENBLAS_NUM_THREADS": "1",
        }

    def run_python(self, *arguments: object) -> bytes:
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.directory, env=self._environment, capture_output=True, check=False
        )
        if result.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode()[-2000:]}")
        return result.stdout

    def time_command(self, *arguments: object) -> Figures:
        (self.directory / "report.html").unlink(missing_ok=True)
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.run_python("-m", "edged", *arguments)
        return {"s": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start}

    def time_api(self, *arguments: object) -> Figures:
        return json.loads(self.run_python(HARNESS_DIRECTORY / "engine_timing.py", *arguments))

    def get_generated_home(self, devices: dict[str, str], name: str) -> Path:
        if not (path := self.directory / f"{self.name}-{name}.yaml").exists():
            with TemporaryDirectory() as directory, Broker(directory) as broker:
                client = broker.connect_client()
                announcements = build_announcements(devices) | {PANEL_TOPIC: "disarmed"}
                for topic, payload in announcements.items():
                    client.publish(topic, payload, retain=True)
                options = ["--yes", "--seconds", 1, "--broker", broker.url, "--panel", PANEL_TOPIC]
                self.run_python("-m", "edged", "init", *options, "--out", path)
        return path

    def get_zigbee_home(self, device_count: int) -> Path:
        return self.get_generated_home(build_devices(device_count), f"zigbee-{device_count}")

    def get_family_home(self) -> Path:
        return self.get_generated_home(self.house.devices, "family")

    def get_linked_home(self, room_count: int) -> Path:
        data = synthetic_homes.build_house(room_count)
        return synthetic_homes.save_home(data, self.directory / f"linked-{room_count}")

    def get_history(self, name: str, generate: Callable[[], Iterable[Message]]) -> Path:
        if not (path := self.directory / f"{name}.jsonl").exists():
            with path.open("w") as file:
                for time, topic, payload, retained in generate():
                    line = {"tst": format_iso_time(time), "topic": topic, "retain": int(retained)}
                    print(json.dumps(line | {"payload": payload.decode()}), file=file)
        return path

    def scale_days(self, day_count: int) -> int:
        return max(1, round(day_count * self.day_scale))

    def get_family_history(self, day_count: int) -> Path:
        rng, days = random.Random(self.seed), self.scale_days(day_count)
        return self.get_history(
            f"family-{days}", lambda: simulate_household(self.house, rng, days).messages
        )

    def get_linked_history(self, room_count: int, day_count: int) -> Path:
        data, days = synthetic_homes.build_house(room_count), self.scale_days(day_count)
        events = synthetic_homes.simulate_events(data, days, self.seed)
        return self.get_history(
            f"linked-{room_count}-{days}", lambda: (Message(*event[:3]) for event in events)
        )

    def get_linked_labels(self, day_count: int) -> Path:
        path = self.directory / "labels.csv"
        synthetic_homes.save_labels(self.scale_days(day_count), path)
        return path


def format_iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def build_devices(device_count: int) -> dict[str, str]:
    types = (ROOM_DEVICE_TYPES[index % 5] for index in range(device_count - 1))
    return {"Boiler CO": "co"} | {f"Room {i // 5} {kind}": kind for i, kind in enumerate(types)}


def generate_zigbee_messages(device_count: int, workload: str, seed: int) -> Iterator[Message]:
    """Each episode of `alarms` is a CO alarm, or two smoke alarms a few seconds apart."""
    devices, rng, time = build_devices(device_count), random.Random(seed), START

    def build_message(name: str, is_alarm: bool = False, retained: bool = False) -> Message:
        key, alarm_value, clear_value = ZIGBEE_TYPES[devices[name]]
        value = alarm_value if is_alarm else clear_value
        state = {
            "battery": 90,
            "battery_low": False,
            "last_seen": format_iso_time(time),
            "linkquality": rng.randrange(255),
            key: value + round(rng.random(), 1) if key == "temperature" else value,
            "tamper": False,
            "voltage": rng.randrange(2800, 3100),
        }
        return Message(time, f"zigbee2mqtt/{name}", json.dumps(state).encode(), retained)

    yield Message(time, PANEL_TOPIC, b"disarmed", True)
    yield from (build_message(name, retained=True) for name in devices)
    names, detectors = list(devices), [name for name in devices if devices[name] == "smoke"]
    for index in range(REPORT_COUNT if workload == "reports" else EPISODE_COUNT):
        if workload == "reports":
            time += 1
            yield build_message(rng.choice(names))
            continue
        time += 600
        alarmed = rng.sample(detectors, 2) if index % 2 else names[:1]
        for is_alarm in (True, False):
            for name in alarmed:
                time += rng.uniform(12, 25)
                yield build_message(name, is_alarm)


def generate_room_messages(sensor_count: int, workload: str, seed: int) -> Iterator[Message]:
    """The workload of the latency comparison."""
    generator = synthetic_homes.MessageGenerator(
        synthetic_homes.build_rooms("h", sensor_count, seed)
    )
    yield from (Message(START, *report, True) for report in generator.generate_all_clear())
    if workload == "reports":
        reports = [generator.generate_unchanged_report() for _ in range(REPORT_COUNT)]
    else:
        reports = [report for _, report in generator.generate_stream(4 * EPISODE_COUNT)]
    yield from (Message(START + 2 + i / 20, *report) for i, report in enumerate(reports))


def time_generated(workload: str, count: int, checkout: Checkout) -> Figures:
    generate = partial(generate_zigbee_messages, count, workload, checkout.seed)
    history = checkout.get_history(f"zigbee-{count}-{workload}", generate)
    return checkout.time_api(workload, checkout.get_zigbee_home(count), history)


def time_handwritten(workload: str, count: int, checkout: Checkout) -> Figures:
    data = synthetic_homes.build_home(synthetic_homes.build_rooms("h", count, checkout.seed))
    home = synthetic_homes.save_home(data, checkout.directory / f"rooms-{count}")
    generate = partial(generate_room_messages, count, workload, checkout.seed)
    history = checkout.get_history(f"rooms-{count}-{workload}", generate)
    return checkout.time_api(workload, home, history)


def time_linked_history(command: str, rooms: int, days: int, checkout: Checkout) -> Figures:
    options = {
        "replay": ["--json"],
        "explain": ["--history"],
        "score": ["--labels", checkout.get_linked_labels(days), "--history"],
    }[command]
    history = checkout.get_linked_history(rooms, days)
    return checkout.time_command(command, checkout.get_linked_home(rooms), *options, history)


def time_report(checkout: Checkout, *options: object) -> Figures:
    home = checkout.get_family_home()
    return checkout.time_command("report", home, "--out", "report.html", *options)


CASES: dict[str, Callable[[Checkout], Figures]] = {
    **{
        f"{workload}, {origin} home of {count}": partial(measure, workload, count)
        for workload in ("alarms", "reports")
        for origin, measure in (("generated", time_generated), ("handwritten", time_handwritten))
        for count in (12, 200)
    },
    "build, generated home of 30": lambda c: c.time_api("build", c.get_zigbee_home(30)),
    "build, 30 linked sensors": lambda c: c.time_api("build", c.get_linked_home(6)),
    "what_if, 30 linked sensors": lambda c: c.time_api("what_if", c.get_linked_home(6)),
    "what_if, 300 linked sensors": lambda c: c.time_api("what_if", c.get_linked_home(60)),
    "replay, 120 days of a family": lambda c: c.time_command(
        "replay", c.get_family_home(), c.get_family_history(120)
    ),
    **{
        f"{command}, {days} days of {5 * rooms} linked sensors": partial(
            time_linked_history, command, rooms, days
        )
        for command in ("replay", "explain", "score")
        for rooms, days in ((6, 140), (60, 14))
    },
    "check, generated home of 300": lambda c: c.time_command("check", c.get_zigbee_home(300)),
    "check, a family": lambda c: c.time_command("check", c.get_family_home()),
    "check, 30 linked sensors": lambda c: c.time_command("check", c.get_linked_home(6)),
    "report, a family": time_report,
    "report, 70 days of a family": lambda c: time_report(c, "--history", c.get_family_history(70)),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.release_comparison", description=__doc__
    )
    add = parser.add_argument
    add("release", type=Path, help="the checkout to compare with")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="cases whose title starts so")
    add("--seed", type=int, default=0, help="of the homes and histories")
    add("--rounds", type=int, default=3)
    add("--day-scale", type=float, default=1.0, help="multiplies the length of each history")
    add("--keep", type=Path, metavar="DIR", help="keep and reuse the inputs here, to profile")
    args = parser.parse_args()
    print_machine()
    rows = []
    with TemporaryDirectory(prefix="release-comparison-") as temporary:
        directory = (args.keep or Path(temporary)).absolute() / f"seed-{args.seed}"
        directory.mkdir(parents=True, exist_ok=True)
        paths = args.release.absolute(), HARNESS_DIRECTORY.parents[1]
        checkouts = [Checkout(path, directory, args.seed, args.day_scale) for path in paths]
        for checkout in checkouts:
            checkout.run_python("-m", "edged", "completion", "bash")  # compiles the bytecode
        for title in (title for title in CASES if title.startswith(tuple(args.only))):
            print_progress(title)
            rounds = [
                [CASES[title](checkout) for checkout in checkouts] for _ in range(args.rounds)
            ]
            for unit in rounds[0][0]:
                old, new = (min(pair[index][unit] for pair in rounds) for index in (0, 1))
                rows.append(
                    [f"{title}: {unit}", *map(format_value, (old, new)), f"{new / old:.2f}"]
                )
    print_table(
        f"CPU time, with {args.day_scale:g} of each history's days",
        ["Case", "Release", "This checkout", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
