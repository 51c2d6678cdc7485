"""Recognizes redeliveries from MQTT 3.1.1 brokers that do not follow the specification.

aedes redelivers without the DUP flag. NATS redelivers 30 s after the first attempt, behind newer
messages. The checkpoint of `ack_tracker.py` covers neither, so each commit also stores the packet
id and checksum of every processed message whose acknowledgement may not have reached the broker.
"""

import math
from collections import deque
from zlib import crc32

from edged.mqtt.framing import MessageReceived

ACK_TRANSIT_SECONDS = 0.5
REDELIVERY_PERIOD_SECONDS = 120.0  # after a CONNACK
# Brokers that count from 1 reuse the low ids, so these identify no message without the DUP flag.
MAX_REUSED_PACKET_ID = 1024
MAX_REMEMBERED_TOPIC_COUNT = 10_000
MAX_REMEMBERED_PAYLOAD_BYTES = 2048
COMMAND_TOPIC_SUFFIX = "/command"


def compute_checksum(message: MessageReceived) -> int:
    # A command can hold the panel's code, which is short enough to recover from a checksum.
    payload = b"" if message.topic.endswith(COMMAND_TOPIC_SUFFIX) else message.payload
    return crc32(payload, crc32(message.topic.encode()))


class RedeliveryFilter:
    """`saved` is an earlier `to_record()`: pairs of a packet id and a checksum."""

    def __init__(self, saved: list[list[int]] | None) -> None:
        self._expected = {pair[0]: pair[1] for pair in saved or ()}
        self._unacknowledged: dict[int, int] = {}
        self._acknowledged: deque[tuple[float, tuple[int, int]]] = deque()
        self._newest_messages: dict[str, MessageReceived] = {}
        self._period_end = math.inf

    def handle_connack(self, session_present: bool, now: float) -> None:
        self._expected = dict(self._get_pairs()) if session_present else {}
        self._unacknowledged.clear()
        self._acknowledged.clear()
        self._newest_messages.clear()
        self._period_end = now + REDELIVERY_PERIOD_SECONDS

    def is_duplicate(self, message: MessageReceived) -> bool:
        checksum = self._expected.pop(message.packet_id, None)
        is_identifiable = message.is_redelivery or message.packet_id > MAX_REUSED_PACKET_ID
        return checksum is not None and is_identifiable and checksum == compute_checksum(message)

    def find_newer(self, message: MessageReceived, now: float) -> MessageReceived | None:
        """Return the message that overtook a redelivery, which must be applied again after it."""
        newest, topic = self._newest_messages, message.topic
        if now > self._period_end:
            newest.clear()
            self._expected.clear()
        elif message.is_redelivery:
            newer = newest.get(topic)
            return newer._replace(packet_id=0, is_redelivery=True) if newer else None
        elif not (message.retained or topic.endswith(COMMAND_TOPIC_SUFFIX)):
            newest.pop(topic, None)
            is_small = len(message.payload) <= MAX_REMEMBERED_PAYLOAD_BYTES
            if is_small and len(newest) < MAX_REMEMBERED_TOPIC_COUNT:
                newest[topic] = message
        return None

    def record_processed(self, message: MessageReceived) -> None:
        self._unacknowledged[message.packet_id] = compute_checksum(message)

    def record_acknowledged(self, packet_ids: list[int], now: float) -> None:
        acknowledged = self._acknowledged
        for packet_id in packet_ids:
            if (checksum := self._unacknowledged.pop(packet_id, None)) is not None:
                acknowledged.append((now, (packet_id, checksum)))
        while acknowledged and acknowledged[0][0] < now - ACK_TRANSIT_SECONDS:
            acknowledged.popleft()

    def to_record(self) -> list[list[int]]:
        return [list(pair) for pair in dict(self._get_pairs()).items()]

    def _get_pairs(self) -> list[tuple[int, int]]:
        acknowledged = (pair for _, pair in self._acknowledged)
        return [*self._expected.items(), *acknowledged, *self._unacknowledged.items()]
