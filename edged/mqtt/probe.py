"""Messages that a session publishes to itself.

The broker queues a probe behind the backlog and the retained messages. Its return therefore marks
their end, and proves that the session can both publish and receive.
"""

import os
import time
from collections.abc import Callable

from edged.mqtt.framing import MessageReceived
from edged.mqtt.outbox import Outbox
from edged.problems import ProblemRegistry
from edged.scheduling import Timer

CHECK_INTERVAL_SECONDS = 0.5  # while synchronizing
MAX_CHECK_COUNT = 20
MAX_IDLE_CHECK_COUNT = 3
IDLE_MESSAGE_COUNT = 20  # a check interval with fewer messages is idle
LARGE_BACKLOG_MESSAGE_COUNT = 250  # an interval with this many counts as a sixth of a check
LIVENESS_INTERVAL_SECONDS = 60.0
LIVENESS_TIMEOUT_SECONDS = 10.0
# Larger than a typical alert, so that a broker that silently drops those is reported as `deaf`.
PROBE_BYTES = 2048
MAX_OUTSTANDING_PROBE_COUNT = 100
# The sessions of one process share the topic, because an ACL may allow no other.
PROCESS_PREFIX = b'{"from":"%s",' % os.urandom(4).hex().encode()


class LoopbackProbe:
    """`on_synchronized` is told whether an earlier probe was lost before one returned.
    `on_returned` is told when a probe was sent, and the same."""

    def __init__(
        self,
        topic: str,
        session_name: str,
        outbox: Outbox,
        problems: ProblemRegistry,
        on_synchronized: Callable[[bool], None],
        on_stalled: Callable[[], None],
        on_returned: Callable[[float, bool], None],
    ) -> None:
        self.topic = topic
        self.recent_message_count = 0  # on any topic, since the last check
        self._session_name = session_name
        self._outbox = outbox
        self._problems = problems
        self._on_synchronized = on_synchronized
        self._on_stalled = on_stalled
        self._payload_prefix = b'%s"session":"%s","number":' % (
            PROCESS_PREFIX,
            session_name.encode(),
        )
        self._on_returned = on_returned
        self._send_times: dict[int, float] = {}  # of this connection's outstanding probes
        self._sent_number = 0
        self._barrier_number: int | None = None  # the first probe that can end the synchronization
        self._has_returned = False
        self._check_count = 0.0
        self._idle_check_count = 0
        self._timer = Timer(self._run_check)

    def start_synchronizing(self) -> None:
        """Call after subscribing, and then `send_probe` after the last SUBACK."""
        self._barrier_number = self._sent_number + 1
        self._check_count = self._idle_check_count = 0
        self._timer.schedule_after(CHECK_INTERVAL_SECONDS)

    def stop(self) -> None:
        self._barrier_number = None
        self._send_times.clear()
        self._timer.cancel()

    def send_probe(self) -> None:
        self._sent_number += 1
        self._send_times[self._sent_number] = time.monotonic()
        self._send_times.pop(self._sent_number - MAX_OUTSTANDING_PROBE_COUNT, None)
        size = min(PROBE_BYTES, self._outbox.get_max_payload_bytes(self.topic))
        payload = b"%s%d}" % (self._payload_prefix, self._sent_number)
        self._outbox.publish_immediately(self.topic, payload.ljust(size))

    def handle_message(self, message: MessageReceived) -> None:
        digits = message.payload.removeprefix(self._payload_prefix).rstrip(b"} ")
        is_own = message.payload.startswith(self._payload_prefix)
        if is_own and digits.isdigit() and len(digits) < 20:
            self._has_returned = True
            self._problems.clear("deaf", self._session_name)
            self._record_return(int(digits))
            if self._barrier_number is not None and int(digits) >= self._barrier_number:
                self._finish_synchronizing(was_probe_lost=int(digits) > self._barrier_number)
        elif message.payload.startswith(PROCESS_PREFIX):
            return
        elif self._barrier_number is None and not (message.retained or message.is_redelivery):
            # During synchronization, a foreign probe may be from the previous process.
            detail = "another daemon publishes under the same prefix; give each its own --prefix"
            self._problems.report("prefix_in_use", detail, level="warning")

    def _record_return(self, number: int) -> None:
        if (sent_at := self._send_times.get(number)) is not None:
            was_probe_lost = min(self._send_times) < number
            self._send_times = {key: at for key, at in self._send_times.items() if key > number}
            self._on_returned(sent_at, was_probe_lost)

    def _finish_synchronizing(self, *, was_probe_lost: bool) -> None:
        self._barrier_number = None
        self._check_count = self.recent_message_count = 0
        self._timer.schedule_after(LIVENESS_INTERVAL_SECONDS)
        self._on_synchronized(was_probe_lost)

    def _run_check(self) -> None:
        message_count, self.recent_message_count = self.recent_message_count, 0
        if self._barrier_number is None:
            self._check_liveness(message_count)
        else:
            self._check_synchronization(message_count, self._sent_number < self._barrier_number)

    def _check_synchronization(self, message_count: int, is_awaiting_suback: bool) -> None:
        self._timer.schedule_after(CHECK_INTERVAL_SECONDS)
        self._check_count += 1 if message_count < LARGE_BACKLOG_MESSAGE_COUNT else 1 / 6
        if self._check_count < MAX_CHECK_COUNT:
            if is_awaiting_suback:
                return
            self._idle_check_count += message_count < IDLE_MESSAGE_COUNT
            if self._idle_check_count < MAX_IDLE_CHECK_COUNT:
                self.send_probe()
                return
        self._has_returned = False
        self._problems.report(
            "deaf",
            f"a test message on {self.topic} did not return, so alarms or alerts may be lost; the "
            "broker's ACL must allow reading and writing that topic and reading the sensors, and "
            "if the broker limits message size, set --max-packet-size",
            self._session_name,
        )
        self._finish_synchronizing(was_probe_lost=False)

    def _check_liveness(self, message_count: int) -> None:
        self._check_count = 0 if message_count else self._check_count + 1
        self._timer.schedule_after(LIVENESS_INTERVAL_SECONDS)
        if not self._has_returned:
            self.send_probe()
        elif self._check_count > 1:
            self._on_stalled()
        elif self._check_count:
            self.send_probe()
            self._timer.schedule_after(LIVENESS_TIMEOUT_SECONDS)
