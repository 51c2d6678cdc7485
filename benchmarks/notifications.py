"""Delay, loss and memory of notifications, with a real broker and a real ntfy on loopback."""

import argparse
import json
import os
import random
import statistics
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness.table import (
    compute_percentile,
    format_target_result,
    format_value,
    print_machine,
    print_progress,
    print_table,
)
from tests.support.broker import Broker, Daemon, wait_until
from tests.support.notification_servers import NtfyServer
from tests.support.simulated_clock import SimulatedClock

DAY_SECONDS = 86_400
ALARM_INTERVAL_SECONDS = 0.08
MAX_KILL_DELAY_SECONDS = 0.03
TIMEOUT_SECONDS = 300

Row = tuple[str, str, str, str]


def write_home(directory: Path, name: str, url: str | None) -> Path:
    """Each alarm on the topic `name` opens an incident, and each clear closes it."""
    sensor = {"topic": name, "hold": "0s", "detects": {"event": 0.9}, "trusted": True}
    home = {
        "causes": {"event": {"prior": 0.01}},
        "sensors": {"detector": sensor | {"false_alarm": {"prior": 0.0001}}},
        "alerts": {"event": {"threshold": 0.5}},
        "recipients": {"owner": {"url": url, "advisories": False}} if url else {},
    }
    directory.mkdir(exist_ok=True)
    (path := directory / f"{name}.yaml").write_text(json.dumps(home))
    return path


class Subscriber:
    """Reads an ntfy topic as a phone does. `alerts` holds (time, title) of each that is loud."""

    def __init__(self, server: NtfyServer, topic: str) -> None:
        self.alerts: list[tuple[float, str]] = []
        self.message_count = 0
        self._response = urllib.request.urlopen(f"{server.base_url}/{topic}/json")
        threading.Thread(target=self._read_messages, daemon=True).start()

    def _read_messages(self) -> None:
        with suppress(Exception):  # the server is killed at the end
            for event in map(json.loads, self._response):
                if event["event"] == "message":
                    if event.get("priority") == 4:
                        self.alerts.append((time.monotonic(), event["title"]))
                    self.message_count += 1

    def wait_for_messages(self, count: int) -> None:
        wait_until(lambda: self.message_count >= count, f"{count} messages", TIMEOUT_SECONDS)


def get_worker_memory_mib(daemon: Daemon, field: str = "VmRSS") -> float:
    (worker,) = psutil.Process(daemon.process.pid).children()
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def measure_delay(directory: Path, broker: Broker, ntfy: NtfyServer, effort: float) -> list[Row]:
    """Two daemons, one with a recipient and one without, take turns."""
    subscriber, client = Subscriber(ntfy, "delay"), broker.connect_client("+/+/alerts/+")
    clock, daemons = SimulatedClock(directory), {}
    for name, url in (("with", ntfy.get_url("delay")), ("without", None)):
        home = write_home(directory / "delay", name, url)
        options = ["--prefix", f"edged-{name}", "--keepalive", "3600"]
        daemons[name] = Daemon(
            directory / name, broker.url, home, options=options, launcher=clock.launcher
        )
    mqtt_delays: dict[str, list[float]] = {name: [] for name in daemons}
    delivery_delays = []
    with daemons["with"], daemons["without"]:
        time.sleep(10)
        idle_memory = get_worker_memory_mib(daemons["with"])
        clock.jump_to(DAY_SECONDS)
        time.sleep(10)
        for index in range(max(2, round(200 * effort))):
            for name in daemons:
                client.messages.clear()
                sent_at = time.monotonic()
                client.publish(name, "on", wait=False)
                time.sleep(ALARM_INTERVAL_SECONDS)
                mqtt_delays[name].append(client.wait_for("#").received_at - sent_at)
                if name == "with":
                    subscriber.wait_for_messages(2 * index + 1)
                    delivery_delays.append(subscriber.alerts[-1][0] - sent_at)
                client.publish(name, "off", wait=False)
                time.sleep(ALARM_INTERVAL_SECONDS)
                subscriber.wait_for_messages(2 * index + 2)
        memory = {name: daemon.get_memory_mib() for name, daemon in daemons.items()}
    medians = [1000 * statistics.median(mqtt_delays[name]) for name in daemons]
    rows = [
        (f"Alarm to delivery, {label}", format_value(1000 * delay, "ms"), "1 s", is_met)
        for label, delay in (
            ("the first after a simulated day", delivery_delays[0]),
            ("p50", statistics.median(delivery_delays)),
            ("p99", compute_percentile(delivery_delays, 0.99)),
        )
        for is_met in [format_target_result(delay <= 1)]
    ]
    return [
        *rows,
        (
            "Alarm to MQTT alert, p50, with / without a recipient",
            " / ".join(format_value(median, "ms") for median in medians),
            "no change (10% is noise)",
            format_target_result(medians[0] <= 1.1 * medians[1]),
        ),
        (
            "Daemon's memory, with / without a recipient",
            " / ".join(format_value(value, "MiB") for value in memory.values()),
            "",
            "",
        ),
        ("Worker's memory, idle", format_value(idle_memory, "MiB"), "", ""),
    ]


def measure_kills(directory: Path, broker: Broker, ntfy: NtfyServer, effort: float) -> list[Row]:
    """Each alarm has its own alert, so that no later message can stand in for a lost one."""
    kill_count, rng = max(1, round(200 * effort)), random.Random(0)
    names = [f"e{index}" for index in range(kill_count + 1)]
    home = {
        "causes": {name: {"prior": 0.01} for name in names},
        "sensors": {
            f"s{name}": {"topic": f"kills/{name}", "detects": {name: 0.9}, "trusted": True}
            for name in names
        },
        "alerts": {name: {"threshold": 0.5, "repeat": "never", "title": name} for name in names},
        "recipients": {"owner": {"url": ntfy.get_url("kills"), "advisories": False}},
    }
    (path := directory / "home.yaml").write_text(json.dumps(home))
    subscriber, client = Subscriber(ntfy, "kills"), broker.connect_client()

    def find_missing(expected: list[str]) -> set[str]:
        return set(expected) - {title for _, title in subscriber.alerts}

    options = ["--discovery-prefix", ""]
    with Daemon(directory / "kills", broker.url, path, options=options) as daemon:
        for index, name in enumerate(names[:-1]):
            if index % 2:  # the worker is running; otherwise it is still starting
                with suppress(TimeoutError):
                    wait_until(lambda sent=names[:index]: not find_missing(sent))
                time.sleep(0.1)
            client.publish(f"kills/{name}", "on", wait=False)
            time.sleep(rng.uniform(0, MAX_KILL_DELAY_SECONDS))
            for process in psutil.Process(daemon.process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            daemon.kill()
            daemon.start(wait=False).wait_for_event("online", timeout=TIMEOUT_SECONDS)
        client.publish(f"kills/{names[-1]}", "on")
        with suppress(TimeoutError):
            wait_until(lambda: not find_missing(names))
    lost_count = len(find_missing(names))
    repeated_count = len(subscriber.alerts) - len(names) + lost_count
    result = f"{lost_count} / {repeated_count}"
    label = f"{kill_count} kills: notifications lost / repeated"
    return [(label, result, "none lost", format_target_result(not lost_count))]


def measure_scale(directory: Path, broker: Broker, ntfy: NtfyServer, effort: float) -> list[Row]:
    names = [f"h{index}" for index in range(max(1, round(1000 * effort)))]
    for name in names:
        write_home(directory / "homes", name, ntfy.get_url(name))
    chunks = (",".join(names[start : start + 100]) for start in range(0, len(names), 100))
    subscribers = [Subscriber(ntfy, topics) for topics in chunks]

    def get_titles() -> set[str]:
        return {title for subscriber in subscribers for _, title in subscriber.alerts}

    client = broker.connect_client()
    with Daemon(directory / "scale", broker.url, directory / "homes") as daemon:
        time.sleep(10)
        idle_memory = daemon.get_memory_mib(), get_worker_memory_mib(daemon)
        sent_at = time.monotonic()
        for name in names:
            client.publish(name, "on", wait=False)
        with suppress(TimeoutError):
            wait_until(lambda: time.sleep(0.2) or len(get_titles()) == len(names), timeout=120)
        peak_memory = daemon.get_memory_mib("VmHWM"), get_worker_memory_mib(daemon, "VmHWM")
    seconds = max(received_at for each in subscribers for received_at, _ in each.alerts) - sent_at
    return [
        (
            f"{len(names):,} homes at once: delivered",
            f"{len(get_titles()):,} in {format_value(seconds, 's')}",
            "all",
            format_target_result(len(get_titles()) == len(names)),
        ),
        *(
            (f"{label}'s memory, before / peak", f"{before:.0f} / {peak:.0f} MiB", "", "")
            for label, before, peak in zip(
                ("Daemon", "Worker"), idle_memory, peak_memory, strict=True
            )
        ),
    ]


MEASURES = {"delay": measure_delay, "kills": measure_kills, "scale": measure_scale}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.notifications", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--effort", type=float, default=1, help="scales every count")
    args = parser.parse_args()
    os.environ["no_proxy"] = "*"
    print_machine()
    rows = []
    for name in args.only:
        print_progress(name)
        with (
            TemporaryDirectory() as directory,
            Broker(Path(directory, "broker"), "max_queued_messages 10000") as broker,
            NtfyServer(Path(directory, "ntfy")) as ntfy,
        ):
            rows += MEASURES[name](Path(directory), broker, ntfy, args.effort)
    print_table("Notifications", ("Measure", "Result", "Target", "Outcome"), rows)
    return int(any(row[-1] == format_target_result(False) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
