"""Smoke alert latency and memory beside a flood, a dense home or large retained payloads."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.synthetic_homes import save_home
from tests.support.broker import Broker, Daemon
from tests.support.fault_campaigns import DURABLE_CONFIG
from tests.support.load_homes import build_dense_home, build_device_list, build_flooded_home
from tests.support.raw_mqtt_client import RawMqttClient

TICKS_PER_SECOND, TICKS_PER_ALARM = 100, 10
DENSE_CHANGES_PER_SECOND = 20
SNAPSHOT_COUNT, SNAPSHOT_BYTES = 120, 500_000
LOADS = ("flood", "dense", "retained", "devices")
CONFIGS = {"default": [], "durable.conf": DURABLE_CONFIG}

Load = Callable[[RawMqttClient, int], bytes]  # the packets to send at a tick


def build_load(name: str, rate: int, topic_count: int) -> Load:
    def build_flood(client: RawMqttClient, tick: int) -> bytes:
        numbers = range(tick * rate // TICKS_PER_SECOND, (tick + 1) * rate // TICKS_PER_SECOND)
        return b"".join(
            client.encode(f"motion/{n % topic_count}", b"%d" % (n // topic_count % 2))
            for n in numbers
        )

    def build_dense_change(client: RawMqttClient, tick: int) -> bytes:
        number, remainder = divmod(tick * DENSE_CHANGES_PER_SECOND, TICKS_PER_SECOND)
        return b"" if remainder else client.encode("dense/0/1", b"%d" % (number % 2))

    def build_list(client: RawMqttClient, tick: int) -> bytes:
        is_due = tick % TICKS_PER_SECOND == TICKS_PER_ALARM - 1
        return client.encode("zigbee2mqtt/bridge/devices", device_list) if is_due else b""

    device_list = build_device_list("Loft smoke", 400) if name == "devices" else b""
    loads = {"flood": build_flood, "dense": build_dense_change, "devices": build_list}
    return loads.get(name, lambda *_: b"")


def publish_retained(broker: Broker, load_name: str, dense_home: dict) -> None:
    client = broker.connect_client()
    if load_name == "dense":
        for sensor in dense_home["sensors"].values():
            client.publish(sensor["topic"], "1", retain=True)
    elif load_name == "retained":
        snapshot = json.dumps([[0]] * (SNAPSHOT_BYTES // 5))  # large once it is parsed
        for number in range(SNAPSHOT_COUNT):
            client.publish(f"camera/{number}", snapshot, retain=True)


def measure_load(
    directory: Path, config: list[str], load_name: str, rate: int, topic_count: int, seconds: int
) -> str:
    homes = [build_flooded_home(topic_count), build_dense_home()]
    paths = [save_home(home, directory) for home in homes[: 1 + (load_name == "dense")]]
    load = build_load(load_name, rate, topic_count)
    with Broker(directory / "broker", *config) as broker:
        publish_retained(broker, load_name, homes[1])
        with Daemon(directory / "daemon", broker.url, *paths) as daemon:
            # The load has a connection of its own, as another device would.
            client = RawMqttClient(broker.port, "edged/flooded/alerts/fire")
            load_client = RawMqttClient(broker.port, "none")
            batches = [load(load_client, tick) for tick in range(seconds * TICKS_PER_SECOND)]
            send_times, alerts, started_at = [], [], time.perf_counter()
            for tick, batch in enumerate(batches):
                load_client.send(batch)
                if tick % TICKS_PER_ALARM == 0:
                    alarm = client.encode("smoke", b"1") + client.encode("smoke", b"0")
                    send_times.append(client.send(alarm))
                load_client.receive(0)
                alerts += client.receive(0) + client.receive_for(
                    started_at + (tick + 1) / TICKS_PER_SECOND - time.perf_counter()
                )
            achieved_rate = rate * seconds / (time.perf_counter() - started_at)
            while len(alerts) < len(send_times) and (more := client.receive(10)):
                alerts += more
            delays = [
                1e3 * (alert.received_at - sent_at)
                for sent_at, alert in zip(send_times, alerts, strict=False)
            ]
            latencies = f"{statistics.median(delays):,.0f} ms | {max(delays):,.0f} ms"
            cells = [
                f"{achieved_rate:,.0f} a second" if load_name == "flood" else load_name,
                f"{len(alerts)} of {len(send_times)}",
                latencies if len(alerts) == len(send_times) else " | ",
                f"{daemon.get_memory_mib('VmHWM'):.0f} MiB",
                ", ".join(daemon.get_problems()),
            ]
            return " | ".join(cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.flood", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--configs", nargs="+", choices=CONFIGS, default=CONFIGS)
    parser.add_argument("--rates", type=int, nargs="+", default=(5000, 20_000, 60_000))
    parser.add_argument("--topics", type=int, default=20, help="that the flood is spread over")
    parser.add_argument("--seconds", type=int, default=10)
    args = parser.parse_args()
    print("| Mosquitto | Load | Alerted | Median | Slowest | Peak memory | Problems |")
    print("| --- " * 7 + "|")
    for name in args.configs:
        for load_name in args.only:
            for rate in args.rates if load_name == "flood" else [0]:
                with TemporaryDirectory() as temporary:
                    figures = measure_load(
                        Path(temporary), CONFIGS[name], load_name, rate, args.topics, args.seconds
                    )
                print(f"| {name} | {figures} |", flush=True)
