"""The daemon's memory and store size over millions of messages through a real Mosquitto."""

import argparse
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness.synthetic_homes import MessageGenerator, build_home, build_rooms, save_home
from tests.support.broker import DEFAULT_TIMEOUT_SECONDS, Broker, Daemon
from tests.support.fault_campaigns import DURABLE_CONFIG
from tests.support.raw_mqtt_client import RawMqttClient

SENSOR_COUNT = 200
REPORTS_PER_ALARM = 8  # that change nothing
BURST_MESSAGE_COUNT = 2000


class SoakSample(NamedTuple):
    messages: int
    alarms: int
    alerts: int
    memory_mib: float
    store_mb: float
    problems: list[str]


def run_soak(directory: Path, messages: int, history_mb: float) -> Iterator[SoakSample]:
    rooms = build_rooms("soak", SENSOR_COUNT)
    home = save_home(build_home(rooms), directory)
    stream = MessageGenerator(rooms).generate_stream(messages, REPORTS_PER_ALARM)
    with (
        Broker(directory / "broker", *DURABLE_CONFIG) as broker,
        Daemon(
            directory / "daemon", broker.url, home, options=["--history-mb", history_mb]
        ) as daemon,
    ):
        client = RawMqttClient(broker.port, "edged/soak/alerts/+")
        alarms = alerts = 0
        for sent_count in range(BURST_MESSAGE_COUNT, messages + 1, BURST_MESSAGE_COUNT):
            burst = list(islice(stream, BURST_MESSAGE_COUNT))
            alarms += sum(alarm is not None for alarm, _ in burst)
            client.send(b"".join(client.encode(*report) for _, report in burst))
            while alerts < alarms:
                if not (received := client.receive(DEFAULT_TIMEOUT_SECONDS)):
                    sys.exit(
                        f"an alarm was lost after {sent_count:,} messages:\n{daemon.log[-2000:]}"
                    )
                alerts += sum(b'"reason":"threshold"' in each.payload for each in received)
            if sent_count * 10 % messages < BURST_MESSAGE_COUNT * 10:
                sizes = daemon.get_memory_mib(), daemon.get_store_mb()
                yield SoakSample(sent_count, alarms, alerts, *sizes, list(daemon.get_problems()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000_000)
    parser.add_argument("--history-mb", type=float, default=16)
    args = parser.parse_args()
    print("| Messages | Alarms | Alerts | Memory | Store | Problems |\n" + "| --- " * 6 + "|")
    with TemporaryDirectory() as temporary:
        for sample in run_soak(Path(temporary), args.messages, args.history_mb):
            print(
                "| {:,} | {:,} | {:,} | {:.1f} MiB | {:.1f} MB | {} |".format(*sample), flush=True
            )
