"""Bytes written in a day of a busy 50-sensor home, by the real daemon on a real Mosquitto.

The daemon's clock jumps over the gaps between messages, so the day takes a few minutes and still
has the commits of a whole one. Run it with TMPDIR on a disk: a tmpfs counts no writes.
"""

import argparse
import os
import random
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.synthetic_homes import build_device_payload, save_home
from tests.support.broker import Broker, Daemon
from tests.support.fault_campaigns import DURABLE_CONFIG
from tests.support.raw_mqtt_client import RawMqttClient
from tests.support.simulated_clock import SimulatedClock

DAY_SECONDS, WAKING_HOURS = 86_400, (6 * 3600, 23 * 3600)
REPORT_INTERVAL_SECONDS = 60
WRITEBACK_INTERVAL_SECONDS = 30  # of SQLite's memory-mapped WAL index, by Linux
# Kind -> (sensor count, on/off cycles per sensor per day).
KINDS = {"motion": (16, 300), "contact": (14, 40), "smoke": (10, 0.1), "water": (10, 0.1)}
CAUSES = {"motion": "burglar", "contact": "burglar", "smoke": "fire", "water": "leak"}
CONTEXTS = {"armed": 3, "stove": 6}
SETUPS = {
    "MQTT 5, default Mosquitto": ("5", []),
    "MQTT 3.1.1, durable.conf": ("3.1.1", DURABLE_CONFIG),
    "MQTT 3.1.1, default Mosquitto": ("3.1.1", []),
}


def build_busy_home() -> dict:
    sensors = {
        f"{kind}{number}": {
            "kind": kind,
            "topic": f"busy/{kind}{number}",
            "field": "alarm",
            "stale_after": "1d",
            "detects": {CAUSES[kind]: 0.3, **({"owner": 0.5} if cycle_count > 1 else {})},
            "false_alarm": {"every": "1y"},
        }
        for kind, (count, cycle_count) in KINDS.items()
        for number in range(count)
    }
    return {
        "home": "busy",
        "context": {name: {"topic": f"busy/{name}", "field": "alarm"} for name in CONTEXTS},
        "causes": {
            "owner": {"prior": 0.5},
            "burglar": {"every": "1000y", "when": [{"if": {"armed": "on"}, "every": "50y"}]},
            "fire": {"every": "300y", "when": [{"if": {"stove": "on"}, "every": "30y"}]},
            "leak": {"every": "50y"},
        },
        "sensors": sensors,
        "alerts": {
            "burglar": {"threshold": 0.2},
            "fire": {"threshold": 0.05, "backstop": "60s"},
            "leak": {"threshold": 0.1},
        },
    }


def generate_day_events(rng: random.Random) -> list[tuple[float, str, bool | None]]:
    """(second, name, new value), where None is a report of no change."""
    rates = {
        f"{k}{n}": cycle_count for k, (count, cycle_count) in KINDS.items() for n in range(count)
    }
    events: list[tuple[float, str, bool | None]] = []
    for name, cycle_count in (rates | CONTEXTS).items():
        switches = sorted(
            rng.uniform(*WAKING_HOURS) for _ in range(int(cycle_count + rng.random()))
        )
        for on, following in zip(switches, [*switches[1:], DAY_SECONDS], strict=False):
            events += (on, name, True), (on + min(30, (following - on) / 2), name, False)
        phase = rng.uniform(0, REPORT_INTERVAL_SECONDS)
        events += [
            (second + phase, name, None)
            for second in range(0, DAY_SECONDS, REPORT_INTERVAL_SECONDS)
        ]
    return sorted(events, key=lambda event: event[0])


def get_written_bytes(daemon: Daemon) -> int:
    counts = Path(f"/proc/{daemon.process.pid}/io").read_text()
    return int(re.search(r"^write_bytes: (\d+)", counts, re.MULTILINE)[1])


def measure_day(directory: Path, protocol: str, config: list[str]) -> str:
    rng, values = random.Random(0), {}
    events = generate_day_events(rng)
    clock = SimulatedClock(directory)
    settings = {"options": ["--protocol", protocol], "launcher": clock.launcher}
    home = save_home(build_busy_home(), directory)
    with (
        Broker(directory / "broker", *config) as broker,
        Daemon(directory / "daemon", broker.url, home, **settings) as daemon,
    ):
        daemon.send_command("drill", "fire")  # creates the store
        client = RawMqttClient(broker.port, "none")
        flushed_at = 0.0
        for second, name, value in events:
            if second > flushed_at + WRITEBACK_INTERVAL_SECONDS:
                flushed_at = second
                with (daemon.state_dir / "edged.db-shm").open("rb") as index:
                    os.fsync(index)
            values[name] = values.get(name, False) if value is None else value
            clock.jump_to(second)
            client.send(
                client.encode(f"busy/{name}", build_device_payload("alarm", values[name], rng))
            )
            client.receive_for(0.0004 if value is None else 0.006)
        daemon.wait_for_messages(len(events))
        changes = sum(value is not None for _, _, value in events)
        commits = daemon.get_status()["counters"]["commits"]
        written_mb = get_written_bytes(daemon) / 1e6
        return f"{len(events):,} | {changes:,} | {commits:,} | {written_mb:.1f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.disk_writes", description=__doc__)
    parser.add_argument("--first", type=int, metavar="N", help="run only the first N set-ups")
    setups = list(SETUPS.items())[: parser.parse_args().first]
    print("| Set-up | Messages | Changes | Commits | Written |\n" + "| --- " * 5 + "|")
    for title, setup in setups:
        with TemporaryDirectory() as temporary:
            print(f"| {title} | {measure_day(Path(temporary), *setup)} |", flush=True)
