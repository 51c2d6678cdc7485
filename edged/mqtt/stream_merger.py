"""Applies each safety message once, although two sessions deliver it.

The main session carries every topic, so its order is the true order, and its copy never waits. The
safety session's copy is a standby: it is applied only if the main session's copy is late or lost.
A copy that was applied leaves a token, which cancels the other session's copy when that arrives.

This module has no clock or socket. `to_record` is stored with both sessions' checkpoints.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

from edged.mqtt.framing import MessageReceived
from edged.storage.records import MergerRecord

MAX_TOKENS_PER_TOPIC = 50_000
MAX_HELD_BYTES = 4 << 20
MAX_PANEL_MESSAGE_COUNT = 1000


class TokenSet:
    """The payload checksums of applied messages whose other copy is awaited, by topic."""

    def __init__(self, saved: dict[str, list[int]]) -> None:
        self._tokens = {
            topic: deque((checksum, -math.inf) for checksum in checksums)
            for topic, checksums in saved.items()
        }

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def add(self, message: MessageReceived, now: float) -> None:
        if (tokens := self._tokens.get(message.topic)) is None:
            tokens = self._tokens[message.topic] = deque(maxlen=MAX_TOKENS_PER_TOPIC)
        tokens.append((crc32(message.payload), now))

    def find(self, message: MessageReceived) -> int | None:
        if not (tokens := self._tokens.get(message.topic)):
            return None
        checksum = crc32(message.payload)
        for index, token in enumerate(tokens):
            if token[0] == checksum:
                return index
        return None

    def consume(self, message: MessageReceived, *, discard_earlier: bool = False) -> bool:
        if (index := self.find(message)) is None:
            return False
        tokens = self._tokens[message.topic]
        del tokens[index]
        for _ in range(index if discard_earlier else 0):
            tokens.popleft()
        if not tokens:
            del self._tokens[message.topic]
        return True

    def discard_topic(self, topic: str) -> None:
        self._tokens.pop(topic, None)

    def discard_before(self, time: float) -> int:
        """The session has delivered everything that was published before `time`. Return the
        number of copies that never arrived. Restored tokens may be stale, and are not counted."""
        lost_count = 0
        for topic, tokens in list(self._tokens.items()):
            while tokens and tokens[0][1] < time:
                lost_count += tokens.popleft()[1] > -math.inf
            if not tokens:
                del self._tokens[topic]
        return lost_count

    def get_oldest_time(self) -> float:
        return min((tokens[0][1] for tokens in self._tokens.values()), default=math.inf)

    def to_record(self) -> dict[str, list[int]]:
        return {topic: [token[0] for token in tokens] for topic, tokens in self._tokens.items()}


class StandbyCopy(NamedTuple):
    message: MessageReceived
    deadline: float


class StreamMerger:
    """`apply` gets each message once. `complete` gets each copy passed to `receive_sensor_copy`,
    in order, when it may be acknowledged. A panel's copy is stored instead, because it can wait
    longer than an acknowledgement may: applied early, it would overtake the trips before it."""

    def __init__(
        self,
        saved: MergerRecord | None,
        apply: Callable[[MessageReceived], None],
        complete: Callable[[MessageReceived], None],
    ) -> None:
        self.main_tokens = TokenSet(saved["main"] if saved else {})  # applied from the main session
        self.safety_tokens = TokenSet(saved["safety"] if saved else {})
        self.is_safety_backlog_obsolete = saved["obsolete"] if saved else False
        self.held: deque[StandbyCopy] = deque()
        self.panel_copies = deque(
            StandbyCopy(MessageReceived(topic, text.encode("latin-1"), False, 0, False), -math.inf)
            for topic, text in (saved["panel"] if saved else ())
        )
        self._apply = apply
        self._complete = complete
        self._held_bytes = 0

    def receive_main_copy(self, message: MessageReceived, now: float) -> None:
        if self.safety_tokens.consume(message):
            return
        for queue in (self.held, self.panel_copies):
            if queue and (index := _find_copy(queue, message)) is not None:
                self._release(queue, index, now)
                self.main_tokens.discard_topic(message.topic)
                self._apply(message)
                self._pop(queue)
                return
        if not self.is_safety_backlog_obsolete:
            self.main_tokens.add(message, now)
        self._apply(message)

    def receive_sensor_copy(self, message: MessageReceived, now: float, deadline: float) -> None:
        if self._is_duplicate(self.held, message, now):
            self._complete(message)
            return
        self.held.append(StandbyCopy(message, deadline))
        self._held_bytes += len(message.payload)
        while self._held_bytes > MAX_HELD_BYTES:
            self._release(self.held, 1, now)

    def receive_panel_copy(self, message: MessageReceived, now: float, deadline: float) -> None:
        if not self._is_duplicate(self.panel_copies, message, now):
            self.panel_copies.append(StandbyCopy(message, deadline))
            self._release(self.panel_copies, len(self.panel_copies) - MAX_PANEL_MESSAGE_COUNT, now)

    def release_first(self, now: float) -> None:
        self._release(self.held, 1, now)

    def release_due(self, queue: deque[StandbyCopy], deadline: float, now: float) -> None:
        """Apply the copies in `queue` up to the last one that is due by `deadline`."""
        due_counts = (count for count, copy in enumerate(queue, 1) if copy.deadline <= deadline)
        self._release(queue, max(due_counts, default=0), now)

    def to_record(self) -> MergerRecord:
        return {
            "main": self.main_tokens.to_record(),
            "safety": self.safety_tokens.to_record(),
            "obsolete": self.is_safety_backlog_obsolete,
            "panel": [[m.topic, m.payload.decode("latin-1")] for m, _ in self.panel_copies],
        }

    def _is_duplicate(
        self, queue: deque[StandbyCopy], message: MessageReceived, now: float
    ) -> bool:
        is_obsolete = self.is_safety_backlog_obsolete
        if not (queue or is_obsolete):
            return self.main_tokens.consume(message, discard_earlier=True)
        if not is_obsolete and self.main_tokens.find(message) is None:
            return False
        self._release(queue, len(queue), now)  # the main session has passed them
        # If it matches a later token, the main session has a gap, so what follows is applied again.
        return is_obsolete or self.main_tokens.consume(message, discard_earlier=True)

    def _release(self, queue: deque[StandbyCopy], count: int, now: float) -> None:
        for _ in range(count):
            message = queue[0].message
            # Any later message on the topic must be applied again, so that the last one is last.
            self.main_tokens.discard_topic(message.topic)
            self.safety_tokens.add(message, now)
            self._apply(message)
            self._pop(queue)

    def _pop(self, queue: deque[StandbyCopy]) -> None:
        message = queue.popleft().message
        if queue is self.held:
            self._held_bytes -= len(message.payload)
            self._complete(message)


def _find_copy(queue: deque[StandbyCopy], message: MessageReceived) -> int | None:
    for index, (copy, _) in enumerate(queue):
        if copy.topic == message.topic and copy.payload == message.payload:
            return index
    return None
