"""Limits the share of the loop that one home's slow inference can take from the others.

Over its budget, a home still applies every reading, and evaluates them together a little later.
"""

import math
from time import monotonic, thread_time

from edged.engine.engine import Engine
from edged.problems import ProblemRegistry
from edged.scheduling import Timer, TokenBucket

SLOW_CALL_SECONDS = 0.01  # of CPU time; an ordinary home's calls are faster, and are not counted
MAX_LOOP_SHARE = 0.25
BURST_SECONDS = 0.2
MAX_POSTPONEMENT_SECONDS = 1.0
WAKE_DELAY_SECONDS = 0.001
OVERLOAD_REPORT_SECONDS = 120.0
MAX_CPU_SAMPLE_AGE_SECONDS = 0.002


class CallTimer:
    """Times one call at a time. Reading the CPU clock is a system call, so a sample is reused."""

    def __init__(self) -> None:
        self._started_at = self._sampled_at = self._cpu_sample = -math.inf

    def start(self) -> None:
        self._started_at = now = monotonic()
        if now - self._sampled_at > MAX_CPU_SAMPLE_AGE_SECONDS:
            self._sampled_at, self._cpu_sample = now, thread_time()

    def get_slow_duration(self) -> float:
        """Return the seconds since `start` if the call was slow, and otherwise 0."""
        duration = monotonic() - self._started_at
        if duration < SLOW_CALL_SECONDS or thread_time() - self._cpu_sample < SLOW_CALL_SECONDS:
            return 0.0
        return duration


class InferenceBudget:
    _call_timer = CallTimer()  # the homes share one thread

    def __init__(self, engine: Engine, problems: ProblemRegistry) -> None:
        self._engine = engine
        self._problems = problems
        self._postponed_until = -math.inf
        self._exemption_limiter = TokenBucket(capacity=2, refill_seconds=1)
        self._overload_limiter = TokenBucket(capacity=5, refill_seconds=5)
        name = engine.home.name
        self._overload_timer = Timer(lambda: problems.clear("home_overloaded", name))

    @property
    def has_postponed(self) -> bool:
        return self._engine.state.postponed_until > -math.inf

    def start_message(self, now: float, is_urgent: bool) -> None:
        """An urgent message or command is evaluated at once, unless such ones are frequent."""
        state = self._engine.state
        if state.postponed_until > -math.inf:
            is_due = now >= self._postponed_until and not state.dirty_components
            if is_due or (is_urgent and self._exemption_limiter.try_acquire(now)):
                state.postponed_until = -math.inf
            else:  # the wake evaluates this change together with the earlier ones
                state.postponed_until = max(self._postponed_until, now + WAKE_DELAY_SECONDS)
        self._call_timer.start()

    def start_wake(self, now: float) -> None:
        if now >= self._postponed_until:
            self._engine.state.postponed_until = -math.inf
        self._call_timer.start()

    def finish_call(self, now: float) -> None:
        """`now` is the time that the engine was given."""
        if not (duration := self._call_timer.get_slow_duration()):
            return
        # Exempt calls must not accumulate a debt, which would delay the home's own backstops.
        start = min(max(self._postponed_until, now - BURST_SECONDS), now)
        latest = now + duration + MAX_POSTPONEMENT_SECONDS
        self._postponed_until = min(start + duration / MAX_LOOP_SHARE, latest)
        self._engine.state.postponed_until = self._postponed_until
        if now < self._postponed_until and not self._overload_limiter.try_acquire(now):
            name = self._engine.home.name
            self._problems.report(
                "home_overloaded",
                f"home {name} changes faster than it can be evaluated, so its changes are "
                "evaluated together; fix the sensor that keeps changing, or link fewer causes",
                name,
                level="warning",
            )
            self._overload_timer.schedule_after(OVERLOAD_REPORT_SECONDS)
