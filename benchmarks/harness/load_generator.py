"""Publishes generated messages to a system under test and checks each alert against its alarm."""

import json
import random
from collections import defaultdict, deque
from collections.abc import Iterable
from time import perf_counter
from typing import NamedTuple

from benchmarks.harness.synthetic_homes import Alarm, Report
from benchmarks.harness.system_under_test import SystemUnderTest
from tests.support.raw_mqtt_client import RawMqttClient, ReceivedMessage

ALERT_TIMEOUT_SECONDS = 15.0
START_TIMEOUT_SECONDS = 180.0
START_PROBE_INTERVAL_SECONDS = 0.01
MEAN_PAUSE_SECONDS = 0.02  # between the messages of measure_single_alarm
BATCH_SIZE = 500  # fits in Mosquitto's queue of 1,000
ALARMS_PER_BURST = 200  # likewise, with their clears and hints
SETTLE_SECONDS = 0.15  # for deferred work, such as a commit
MIN_POLL_SECONDS = 0.001


class FixedRateResult(NamedTuple):
    latencies: list[float]  # empty if any alert was lost or wrong
    overrun_seconds: float  # from when the last message was due to the last alert


class AlertClient(RawMqttClient):
    """Omits follow-ups. In a burst, a detector can overtake a hint, which is then new evidence."""

    def _read_messages(self) -> list[ReceivedMessage]:
        received = super()._read_messages()
        return [alert for alert in received if b'"reason":"new_evidence"' not in alert.payload]


class LoadGenerator:
    def __init__(self, system: SystemUnderTest, port: int) -> None:
        self.system = system
        self.messages = system.messages
        self.client = AlertClient(port, f"{system.name}/+/alerts/+")
        self._jitter = random.Random(0)

    def start(self) -> float:
        """Start the process, toggle a detector, and return the seconds until the first alert."""
        system = self.system
        detector = self.messages.rooms[-1].detectors[0]
        start_time, is_alarm = perf_counter(), False
        deadline = start_time + START_TIMEOUT_SECONDS
        system.start()
        while not (received := self.client.receive(START_PROBE_INTERVAL_SECONDS)):
            if system.process.poll() is not None or perf_counter() > deadline:
                raise system.build_error(f"exited or sent no alert in {START_TIMEOUT_SECONDS:g} s")
            is_alarm = not is_alarm
            self.send([(detector.topic, json.dumps({"alarm": is_alarm}).encode())])
        self.reset()
        return received[0].received_at - start_time

    def reset(self) -> None:
        """Drain any backlog, publish a clear for every sensor and restart the message sequence."""
        while self.client.receive(0.3):
            pass
        reports = self.messages.generate_all_clear()
        for offset in range(0, len(reports), BATCH_SIZE):
            self.send(reports[offset : offset + BATCH_SIZE])
            self._wait_until_idle()
        self.client.receive_for(SETTLE_SECONDS)

    def _wait_until_idle(self) -> None:
        previous_cpu_seconds = -1.0
        while (cpu_seconds := self.system.get_cpu_seconds()) > previous_cpu_seconds + 0.002:
            previous_cpu_seconds = cpu_seconds
            self.client.receive_for(0.02)

    def send(self, reports: Iterable[Report]) -> float:
        return self.client.send(b"".join([self.client.encode(*report) for report in reports]))

    def pause(self, seconds: float) -> None:
        """Wait for about `seconds`, with jitter so that alarms do not synchronize with a timer."""
        if self.client.receive_for(seconds * self._jitter.uniform(0.75, 1.25)):
            raise self.system.build_error("sent an alert with no alarm")

    def wait_for_alert(self, alarm: Alarm) -> float:
        """Return the arrival time of the alert for `alarm`."""
        received = self.client.receive(ALERT_TIMEOUT_SECONDS)
        if len(received) != 1:
            raise self.system.build_error(f"sent {len(received)} alerts for one alarm")
        if not self._matches(received[0], alarm):
            sounding = sorted(sensor.name for sensor in alarm.sounding)
            raise self.system.build_error(f"sent {received[0]}; expected alarms: {sounding}")
        return received[0].received_at

    def _matches(self, received: ReceivedMessage, alarm: Alarm) -> bool:
        system = self.system
        is_expected_topic = received.topic == system.get_alert_topic(alarm.room)
        return is_expected_topic and system.is_expected_alert(json.loads(received.payload), alarm)

    def measure_single_alarm(self, pause: float = MEAN_PAUSE_SECONDS) -> float:
        """Return the latency of one alarm. `pause` seconds follow each message."""
        alarm, (*hints, report) = self.messages.generate_alarm()
        if hints:
            self.send(hints)
            self.pause(pause)
        sent = self.send([report])
        latency = self.wait_for_alert(alarm) - sent
        self.pause(pause)
        self.send([self.messages.generate_clear(alarm)])
        self.pause(pause)
        return latency

    def measure_cpu_per_alarm(self, seconds: float) -> float:
        """Return CPU seconds per alarm, with its clear and hints, under back-to-back bursts."""
        cpu_start_seconds = self.system.get_cpu_seconds()
        deadline, count = perf_counter() + seconds, 0
        while perf_counter() < deadline:
            stream = self.messages.generate_stream(ALARMS_PER_BURST)
            if not self.send_at_fixed_rate(stream, 1e-6, ALERT_TIMEOUT_SECONDS).latencies:
                raise self.system.build_error("sent no alert, or an incorrect one, under load")
            count += ALARMS_PER_BURST
        self.pause(SETTLE_SECONDS)
        return (self.system.get_cpu_seconds() - cpu_start_seconds) / count

    def measure_cpu_per_report(self, seconds: float) -> float:
        """Return CPU seconds per unchanged report. A final alarm confirms each batch was read."""
        cpu_start_seconds = self.system.get_cpu_seconds()
        deadline, count = perf_counter() + seconds, 0
        while perf_counter() < deadline:
            self.send([self.messages.generate_unchanged_report() for _ in range(BATCH_SIZE)])
            self.measure_single_alarm(pause=0)
            count += BATCH_SIZE
        self.pause(SETTLE_SECONDS)
        return (self.system.get_cpu_seconds() - cpu_start_seconds) / count

    def send_at_fixed_rate(
        self, stream: Iterable[tuple[Alarm | None, Report]], seconds: float, timeout: float = 1.0
    ) -> FixedRateResult:
        """Send `stream` evenly over `seconds`, open loop: no send waits for an alert."""
        alarms, packets = zip(*[(a, self.client.encode(*r)) for a, r in stream], strict=True)
        expected_count = sum(alarm is not None for alarm in alarms)
        sent: list[float] = []
        received: list[ReceivedMessage] = []
        start_time, interval = perf_counter(), seconds / len(packets)
        while len(sent) < len(packets):
            if due := packets[len(sent) : int((perf_counter() - start_time) / interval) + 1]:
                sent += [self.client.send(b"".join(due))] * len(due)
            next_send_time = start_time + len(sent) * interval
            received += self.client.receive(max(MIN_POLL_SECONDS, next_send_time - perf_counter()))
        while len(received) < expected_count and (more := self.client.receive(timeout)):
            received += more
        alerts_by_topic = defaultdict(deque)
        for message in received:
            alerts_by_topic[message.topic].append(message)
        latencies = []
        for alarm, sent_at in zip(alarms, sent, strict=True):
            # Alerts that overflow into edged's second session can overtake those before them.
            alerts = alerts_by_topic[self.system.get_alert_topic(alarm.room)] if alarm else ()
            if alert := next((each for each in alerts if self._matches(each, alarm)), None):
                alerts.remove(alert)
                latencies.append(alert.received_at - sent_at)
            elif alarm:
                break
        if not len(latencies) == len(received) == expected_count:
            return FixedRateResult([], float("inf"))
        return FixedRateResult(latencies, received[-1].received_at - start_time - seconds)
