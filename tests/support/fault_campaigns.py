"""Faults at random moments under load. The tests run a few of each, benchmarks/faults.py many."""

import json
import random
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.broker import Broker, Daemon, wait_until
from tests.support.fault_injection import FaultInjector, TcpProxy

DURABLE_CONFIG = (
    (Path(__file__).parents[2] / "config/mosquitto/durable.conf").read_text().splitlines()
)
ROOM_COUNT = 8
# Without a new alert. On a loaded machine, a start alone can take 20 s.
PROGRESS_TIMEOUT_SECONDS = 60
FINAL_IDLE_SECONDS = 30
# Otherwise, on a machine that is slower than the publisher, each backlog exceeds the one before.
MAX_OUTSTANDING_ALARM_COUNT = 1500
FAULTS = ("kill", "power-cut", "broker-restart", "silence")


def write_numbered_home(directory):
    """Each alarm opens an incident, and its alert repeats the alarm's number as context."""
    home = {"context": {}, "causes": {}, "sensors": {}, "alerts": {}}
    for room in range(ROOM_COUNT):
        source, fire = {"topic": f"room/{room}"}, f"fire{room}"
        home["context"][f"number{room}"] = source | {"field": "number"}
        unmatched_row = {"if": {f"number{room}": "none"}, "prior": 0.002}
        home["causes"][fire] = {"prior": 0.001, "when": [unmatched_row]}
        home["sensors"][f"smoke{room}"] = source | {
            "field": "smoke",
            "hold": "0s",
            "detects": {fire: 0.9},
            "false_alarm": {"prior": 0.0001},
        }
        home["alerts"][fire] = {"threshold": 0.5}
        if room % 2:  # its messages arrive on both sessions
            home["sensors"][f"smoke{room}"]["kind"] = "smoke"
            home["alerts"][fire]["backstop"] = "60s"
    (path := Path(directory) / "campaign.yaml").write_text(json.dumps(home))
    return path


class AlarmPublisher(threading.Thread):
    """One message at a time, so that a sender's own retry repeats only its latest message."""

    def __init__(self, client, interval, get_alerted_count):
        super().__init__(daemon=True)
        self.sent_count = 0
        self.stopping = False
        self._client = client
        self._interval = interval
        self._get_alerted_count = get_alerted_count
        self._accepted = threading.Semaphore(0)
        client.paho.on_publish = lambda *_: self._accepted.release()

    def run(self):
        while not self.stopping:
            if self.sent_count - self._get_alerted_count() > MAX_OUTSTANDING_ALARM_COUNT:
                time.sleep(self._interval)
                continue
            for smoke in (True, False):
                payload = {"smoke": smoke, "number": f"n{self.sent_count}"}
                self._client.publish(f"room/{self.sent_count % ROOM_COUNT}", payload, wait=False)
                self._accepted.acquire()
            self.sent_count += 1
            time.sleep(self._interval)


@dataclass
class CampaignResult:
    alarm_count: int
    lost: list[str]
    with_multiple_ids: list[str]
    shared_ids: list[str]
    resent_count: int
    recovery_seconds: list[float] = field(default_factory=list)  # until the next alert


def run_campaign(
    directory,
    fault,
    fault_count,
    protocol="5",
    seed=0,
    launcher=None,
    broker_class=Broker,
    interval=0.002,
):
    directory, rng = Path(directory), random.Random(seed)
    with ExitStack() as stack:
        broker = stack.enter_context(broker_class(directory / "broker", *DURABLE_CONFIG))
        subscriber = broker.connect_client("edged/campaign/alerts/+", client_id="subscriber")
        url, options = broker.url, ["--protocol", protocol]
        faults = FaultInjector(directory / "faults")
        if fault == "silence":
            proxy = stack.enter_context(TcpProxy(broker.port))
            url, options = proxy.url, [*options, "--keepalive", 1]
        launcher = faults.launcher if fault == "power-cut" else launcher
        faults.set_faults(sync_seconds=0.005)
        home = write_numbered_home(directory)
        daemon = Daemon(directory / "daemon", url, home, options=options, launcher=launcher)
        stack.enter_context(daemon)
        publisher = AlarmPublisher(
            broker.connect_client(), interval, lambda: _get_latest_number(subscriber)
        )
        publisher.start()
        stack.callback(setattr, publisher, "stopping", True)
        recovery_seconds = []
        for _ in range(fault_count):
            time.sleep(rng.uniform(0, 0.25))
            if fault == "broker-restart":
                broker.stop()
                time.sleep(rng.uniform(0, 1.2))
                broker.start()
            elif fault == "silence":
                proxy.blackhole_connections()
            else:
                if fault == "power-cut":
                    faults.cut_power(daemon, wall_ahead=rng.uniform(-1e5, 1e5))
                daemon.kill()
                daemon.start(wait=False)
            started_at, number = time.monotonic(), publisher.sent_count + 2
            # Some crashes occur while the previous crash's backlog is being processed.
            if fault in ("kill", "power-cut") and rng.random() < 0.3:
                number = _get_latest_number(subscriber) + 1
            _wait_while_alerting(
                lambda number=number: _get_latest_number(subscriber) >= number,
                subscriber,
                daemon,
                PROGRESS_TIMEOUT_SECONDS,
            )
            recovery_seconds.append(time.monotonic() - started_at)
        publisher.stopping = True
        publisher.join()
        time.sleep(broker.redelivery_delay_seconds)
        # The last alarm can overtake a backlog, so its alert does not mark the end.
        numbers, read_count = set(), 0

        def is_every_alarm_alerted():
            nonlocal read_count
            messages = subscriber.messages[read_count:]
            read_count += len(messages)
            numbers.update(_get_alarm_number(message.json) for message in messages)
            return len(numbers) == publisher.sent_count

        with suppress(TimeoutError):
            _wait_while_alerting(is_every_alarm_alerted, subscriber, daemon, FINAL_IDLE_SECONDS)
        daemon.stop()
        return _summarize_campaign(
            [message.json for message in subscriber.messages],
            publisher.sent_count,
            recovery_seconds,
        )


def _wait_while_alerting(condition, subscriber, daemon, idle_timeout):
    """Wait for `condition`. Raise TimeoutError after `idle_timeout` seconds without an alert."""
    while not condition():
        count = len(subscriber.messages)
        wait_until(
            lambda count=count: len(subscriber.messages) > count or condition(),
            lambda: daemon.log[-2000:],
            timeout=idle_timeout,
        )


def _get_alarm_number(alert):
    (number,) = alert["context"].values()
    return number


def _get_latest_number(subscriber):
    """Alerts of different rooms can arrive out of order."""
    recent = subscriber.messages[-ROOM_COUNT:]
    return max((int(_get_alarm_number(message.json)[1:]) for message in recent), default=-1)


def _summarize_campaign(alerts, alarm_count, recovery_seconds):
    ids, numbers = defaultdict(set), defaultdict(set)
    for alert in alerts:
        ids[_get_alarm_number(alert)].add(alert["id"])
        numbers[alert["id"]].add(_get_alarm_number(alert))
    return CampaignResult(
        alarm_count,
        lost=[f"n{each}" for each in range(alarm_count) if f"n{each}" not in ids],
        with_multiple_ids=[number for number, each in ids.items() if len(each) > 1],
        shared_ids=[name for name, each in numbers.items() if len(each) > 1],
        resent_count=len(alerts) - len(numbers),
        recovery_seconds=recovery_seconds,
    )
