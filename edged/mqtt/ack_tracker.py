"""Tracks which messages may be acknowledged, and drops redeliveries that were already processed.

Each commit stores a checkpoint that identifies the last message it covers. On reconnection the
broker first redelivers, in order, every unacknowledged message. If the checkpoint is among them,
that message and all before it were processed. Otherwise none of them was.
Some brokers also redeliver on the same connection, after a timeout.
"""

from array import array
from collections import deque

from edged.mqtt.framing import MessageReceived
from edged.mqtt.redelivery_filter import compute_checksum

Checkpoint = list[int]  # the packet id, and a CRC-32 of the topic and payload

# Packet ids wrap at 65,535, so the checkpoint is renewed before a new message can reuse its id.
CHECKPOINT_RENEWAL_MESSAGE_COUNT = 30_000
PACKET_ID_COUNT = 1 << 16
MAX_BUFFERED_BYTES = 16 << 20
MIN_ACKS_PER_BATCH = 64  # batches are limited, so that an alarm does not wait for thousands


def _compute_checkpoint(message: MessageReceived) -> Checkpoint:
    return [message.packet_id, compute_checksum(message)]


def _create_checksum_table() -> "array[int]":
    return array("I", [0]) * PACKET_ID_COUNT


class AckTracker:
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self.is_deduplicating = False
        self.duplicate_count = 0
        self.pending: deque[tuple[int, int]] = deque()  # (commit sequence, packet id), in order
        self._checkpoint = checkpoint
        self._last_message: MessageReceived | None = None
        self._count_since_checkpoint = self._count_since_batch = 0
        self._buffer: list[MessageReceived] = []
        self._buffered_bytes = 0
        self._checksums = _create_checksum_table()  # of this connection's messages, by packet id

    @property
    def is_checkpoint_due(self) -> bool:
        return self._count_since_checkpoint > CHECKPOINT_RENEWAL_MESSAGE_COUNT

    def take_checkpoint(self) -> Checkpoint | None:
        self._count_since_checkpoint = 0
        if self._last_message:
            self._checkpoint, self._last_message = _compute_checkpoint(self._last_message), None
        return self._checkpoint

    def handle_connack(self, session_present: bool) -> None:
        self.is_deduplicating = self.take_checkpoint() is not None and session_present
        if not session_present:
            self._checkpoint = None

    def handle_disconnect(self) -> None:
        self.pending.clear()  # on the next connection these ids may belong to other messages
        self._checksums = _create_checksum_table()
        self._take_buffer()

    def is_repeated(self, message: MessageReceived) -> bool:
        """Whether this connection has already delivered `message`, which has a packet id."""
        checksum = hash((message.topic, message.payload)) & 0xFFFFFFFF
        is_repeated = message.is_redelivery and self._checksums[message.packet_id] == checksum
        self._checksums[message.packet_id] = checksum
        self.duplicate_count += is_repeated
        return is_repeated

    def buffer_redelivery(self, message: MessageReceived, commit_sequence: int) -> bool:
        """Buffer a possible duplicate. Return False if `message` ends the redeliveries."""
        if not message.is_redelivery or self._buffered_bytes > MAX_BUFFERED_BYTES:
            return False
        self._buffer.append(message)
        self._buffered_bytes += len(message.payload)
        if _compute_checkpoint(message) == self._checkpoint:
            duplicates = self._take_buffer()
            self.duplicate_count += len(duplicates)
            self.pending.extend((commit_sequence, each.packet_id) for each in duplicates)
        return True

    def stop_deduplicating(self) -> list[MessageReceived]:
        """The checkpoint was not redelivered. Return the buffered messages, which are new."""
        self._checkpoint = None
        return self._take_buffer()

    def record_processed(self, message: MessageReceived, commit_sequence: int) -> None:
        self._last_message = message
        self._count_since_checkpoint += 1
        self._count_since_batch += 1
        self.pending.append((commit_sequence, message.packet_id))

    def has_durable(self, durable_sequence: float) -> bool:
        return bool(self.pending) and self.pending[0][0] <= durable_sequence

    def take_durable(self, durable_sequence: float) -> list[int]:
        """Return the next packet ids to acknowledge. The batch size keeps up with arrivals."""
        limit, self._count_since_batch = MIN_ACKS_PER_BATCH + 2 * self._count_since_batch, 0
        packet_ids: list[int] = []
        while len(packet_ids) < limit and self.has_durable(durable_sequence):
            packet_ids.append(self.pending.popleft()[1])
        return packet_ids

    def _take_buffer(self) -> list[MessageReceived]:
        messages = self._buffer
        self._buffer, self._buffered_bytes, self.is_deduplicating = [], 0, False
        return messages
