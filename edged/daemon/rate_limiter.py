"""Thins a topic that changes faster than any device can, so that it cannot starve other topics.

A backlog is exempt, because hours of it arrive in a second. So is a safety or water sensor's topic.
"""

import asyncio
import math

import structlog

from edged.daemon.dispatcher import HomeDispatcher, MessageEffect
from edged.scheduling import Timer, TokenBucket

MAX_CHANGES_PER_SECOND = 500  # of one topic, with no alert among them
# A flood can be spread over many topics. While such changes take this share of the loop's time, a
# topic is thinned from MAX_CHANGES_IN_OVERLOAD on.
MAX_BUSY_SHARE = 0.25
MAX_CHANGES_IN_OVERLOAD = 4
COUNT_DECAY = 0.25  # a second
MAX_DEFERRED_PAYLOADS = 4  # distinct ones per topic, so that both an alarm and its clear count
RELEASE_INTERVAL_SECONDS = 0.05
MAX_RELEASE_SECONDS = 0.01  # in each interval; the topics take turns

log = structlog.get_logger()


class TopicRateLimiter:
    def __init__(self, dispatcher: HomeDispatcher) -> None:
        self.dropped_count = 0
        self._dispatcher = dispatcher
        self._loop = asyncio.get_running_loop()
        self._change_counts: dict[str, float] = {}
        self._busy_seconds = 0.0  # in this second
        self._is_overloaded = False
        self._deferred_payloads: dict[str, dict[bytes, None]] = {}
        self._release_timer = Timer(lambda: self.release_deferred(MAX_RELEASE_SECONDS))
        self._reset_timer = Timer(self._reset_counts)
        self._log_limiter = TokenBucket(capacity=3, refill_seconds=60)

    def receive(self, topic: str, payload: bytes, retained: bool, *, is_backlog: bool) -> None:
        count = self._change_counts.get(topic, 0)
        limit = MAX_CHANGES_IN_OVERLOAD if self._is_overloaded else MAX_CHANGES_PER_SECOND
        if count >= limit or topic in self._deferred_payloads:
            self._defer_payload(topic, payload)
            return
        started_at = self._loop.time()
        effect = self._dispatcher.dispatch_message(topic, payload, retained)
        if not effect or is_backlog or retained or self._dispatcher.is_safety_topic(topic):
            return
        if effect is MessageEffect.ALERTED:
            self._change_counts.pop(topic, None)
            return
        self._change_counts[topic] = count + 1
        self._busy_seconds += self._loop.time() - started_at
        self._is_overloaded |= self._busy_seconds > MAX_BUSY_SHARE
        if not self._reset_timer.is_scheduled:
            self._reset_timer.schedule_after(1)

    def release_deferred(self, max_seconds: float = math.inf) -> None:
        deferred, started_at = self._deferred_payloads, self._loop.time()
        while deferred and self._loop.time() - started_at < max_seconds:
            payloads = deferred.pop(topic := next(iter(deferred)))
            self.dropped_count -= len(payloads)
            for payload in payloads:
                self._dispatcher.dispatch_message(topic, payload, False)
            if self._log_limiter.try_acquire(started_at):
                log.warning("flood", topic=topic[:200], detail="only its latest payloads count")
        if deferred:
            self._release_timer.schedule_after(RELEASE_INTERVAL_SECONDS)

    def _defer_payload(self, topic: str, payload: bytes) -> None:
        payloads = self._deferred_payloads.setdefault(topic, {})
        payloads.pop(payload, None)
        payloads[payload] = None
        if len(payloads) > MAX_DEFERRED_PAYLOADS:
            del payloads[next(iter(payloads))]
        self.dropped_count += 1
        if not self._release_timer.is_scheduled:
            self._release_timer.schedule_after(RELEASE_INTERVAL_SECONDS)

    def _reset_counts(self) -> None:
        self._is_overloaded = self._busy_seconds > MAX_BUSY_SHARE or bool(self._deferred_payloads)
        self._busy_seconds = 0.0
        # An overloaded loop reads each topic rarely, so its counts are kept, and only decay.
        counts = self._change_counts.items() if self._is_overloaded else ()
        self._change_counts = {
            t: min(n, MAX_CHANGES_IN_OVERLOAD) - COUNT_DECAY for t, n in counts if n > 0
        }
        if self._is_overloaded:
            self._reset_timer.schedule_after(1)
