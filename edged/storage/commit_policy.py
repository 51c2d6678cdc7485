"""When a commit starts, times out and is retried. No other module decides any of these."""

from enum import Enum, auto

ROUTINE_DELAY_SECONDS = 1.5  # with the commit itself, no PUBACK waits 2 s on a working disk
URGENT_DELAY_SECONDS = 0.003  # lets an alert pass through the broker before the disk is used
URGENT_INTERVAL_SECONDS = 0.05  # between commits under load, so that changes share a sync
COMMIT_TIMEOUT_SECONDS = 2.0  # after this, messages are acknowledged without the commit
BLOCKING_COMMIT_TIMEOUT_SECONDS = 0.2  # the same, while the broker may be withholding alarms
MIN_RETRY_SECONDS = 0.25
MAX_RETRY_SECONDS = 30.0
MIN_COMMON_WINDOW = 10  # below the default in-flight window of common brokers (Mosquitto: 20)


class CommitPriority(Enum):
    ROUTINE = auto()  # a reading from a sensor that is not a safety or water sensor
    URGENT = auto()  # any other change
    BLOCKING = auto()  # the broker may send nothing more until the commit is acknowledged


def get_ack_priority(pending_count: int, negotiated_window: int | None) -> CommitPriority:
    """The priority of a commit for which `pending_count` acknowledgements wait.

    `negotiated_window` is the MQTT 5 Receive Maximum. In 3.1.1 it is None: the broker's in-flight
    window is unknown and may be 1, so no commit is deferred.
    """
    if pending_count >= (negotiated_window // 2 if negotiated_window else 2 * MIN_COMMON_WINDOW):
        return CommitPriority.BLOCKING
    if negotiated_window and pending_count < MIN_COMMON_WINDOW:
        return CommitPriority.ROUTINE
    return CommitPriority.URGENT


def get_start_time(
    priority: CommitPriority, now: float, last_start: float, failure_count: int
) -> float:
    """The latest start of a commit. `failure_count` consecutive commits have just failed."""
    if failure_count:
        backoff = MIN_RETRY_SECONDS * 2.0 ** min(failure_count - 1, 16)
        return max(now, last_start + min(backoff, MAX_RETRY_SECONDS))
    if priority is CommitPriority.ROUTINE:
        return now + ROUTINE_DELAY_SECONDS
    if priority is CommitPriority.URGENT:
        return max(now + URGENT_DELAY_SECONDS, last_start + URGENT_INTERVAL_SECONDS)
    return now


def get_timeout_time(start: float, blocked_since: float) -> float:
    """When a running commit counts as stalled. `blocked_since` is infinite unless BLOCKING."""
    blocking_timeout = max(start, blocked_since) + BLOCKING_COMMIT_TIMEOUT_SECONDS
    return min(start + COMMIT_TIMEOUT_SECONDS, blocking_timeout)


def is_disk_recovered(commit_seconds: float, has_pending_changes: bool) -> bool:
    """Whether a successful commit ends a loss of durability."""
    return not has_pending_changes or commit_seconds < BLOCKING_COMMIT_TIMEOUT_SECONDS
