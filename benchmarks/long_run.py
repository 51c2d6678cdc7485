"""The daemon's memory and store size over a simulated year of a 30-sensor house."""

import argparse
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness.synthetic_homes import (
    DAY,
    FIRST_DAY,
    build_house,
    save_home,
    simulate_events,
)
from edged.daemon.client import get_status
from tests.support.broker import Broker, Daemon
from tests.support.fault_campaigns import DURABLE_CONFIG
from tests.support.raw_mqtt_client import RawMqttClient
from tests.support.simulated_clock import SimulatedClock

MAX_BATCH_SECONDS = 600  # reports that change nothing are sent together, up to this much earlier


class DailySample(NamedTuple):
    day: int
    messages: int
    alerts: int
    memory_mib: float
    store_mb: float
    problems: list[str]


def simulate_days(directory: Path, days: int, history_mb: float) -> Iterator[DailySample]:
    home, clock = build_house(6), SimulatedClock(directory)
    settings = {"options": ["--history-mb", history_mb], "launcher": clock.launcher}
    with (
        Broker(directory / "broker", *DURABLE_CONFIG) as broker,
        Daemon(directory / "daemon", broker.url, save_home(home, directory), **settings) as daemon,
    ):
        client, sent_count, jumped_at, packets = RawMqttClient(broker.port, "none"), 0, 0.0, b""

        def send_and_wait() -> dict:
            client.send(packets)
            while (status := get_status(daemon.state_dir, include_homes=False))["counters"][
                "messages"
            ] < sent_count:
                pass
            client.receive(0)
            return status

        for day, events in groupby(
            simulate_events(home, days), lambda event: (event.time - FIRST_DAY) // DAY
        ):
            for time, topic, payload, is_change in events:
                if is_change or time > jumped_at + MAX_BATCH_SECONDS:
                    send_and_wait()
                    clock.jump_to(time - FIRST_DAY)
                    jumped_at, packets = time, b""
                packets += client.encode(topic, payload)
                sent_count += 1
            status, packets = send_and_wait(), b""
            yield DailySample(
                int(day) + 1,
                sent_count,
                status["counters"]["alerts"],
                daemon.get_memory_mib(),
                daemon.get_store_mb(),
                [problem["kind"] for problem in status["problems"]],
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_run", description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--history-mb", type=float, default=4)
    args = parser.parse_args()
    print("| Day | Messages | Alerts | Memory | Store | Problems |\n" + "| --- " * 6 + "|")
    with TemporaryDirectory() as temporary:
        for day, messages, alerts, memory, store, problems in simulate_days(
            Path(temporary), args.days, args.history_mb
        ):
            if day in (1, args.days) or day % 30 == 0:
                sizes = f"{memory:.1f} MiB | {store:.1f} MB"
                print(f"| {day} | {messages:,} | {alerts} | {sizes} | {problems} |", flush=True)
