"""Limits advisories, so that they never use up a service's quota ahead of an alert."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from edged.config.values import DAY, MINUTE
from edged.notify.notification import Notification, RecipientKey
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import get_advisory_times_key


class Limit(NamedTuple):
    account: str
    routine_count: int
    urgent_count: int  # includes the routine ones
    seconds: float


# ntfy.sh allows one address 250 messages a day, and a burst of 60 requests that refills in 5 min.
PUBLIC_NTFY_LIMITS = (Limit("ntfy.sh", 80, 120, DAY), Limit("ntfy.sh", 15, 25, 5 * MINUTE))
RECIPIENT_ROUTINE_COUNT, RECIPIENT_URGENT_COUNT = 20, 40


class AdvisoryQuota:
    """The times of the last day's advisories are stored, so that a restart resets no limit."""

    def __init__(
        self, commits: CommitScheduler, uses_public_ntfy: Callable[[RecipientKey], bool]
    ) -> None:
        self._commits = commits
        self._uses_public_ntfy = uses_public_ntfy

    def get_allowed_time(self, advisory: Notification) -> float:
        """Return the earliest time at which `advisory` is within every limit."""
        allowed_at = 0.0
        for limit in self._get_limits(advisory.recipient_key):
            count = limit.routine_count if advisory.urgency == "low" else limit.urgent_count
            if len(times := self._get_times(limit.account)) >= count:
                allowed_at = max(allowed_at, times[-count] + limit.seconds)
        return allowed_at

    def reserve(self, advisory: Notification, now: float) -> None:
        for account in {limit.account for limit in self._get_limits(advisory.recipient_key)}:
            recent_times = [time for time in self._get_times(account) if time > now - DAY]
            self._commits.set_record(get_advisory_times_key(account), [*recent_times, now])

    def release(self, advisory: Notification) -> None:
        """Undo `reserve` after a failed attempt."""
        for account in {limit.account for limit in self._get_limits(advisory.recipient_key)}:
            self._commits.set_record(get_advisory_times_key(account), self._get_times(account)[:-1])

    def _get_times(self, account: str) -> list[float]:
        return self._commits.get_record(get_advisory_times_key(account)) or []

    def _get_limits(self, recipient: RecipientKey) -> Iterable[Limit]:
        yield Limit(str(recipient), RECIPIENT_ROUTINE_COUNT, RECIPIENT_URGENT_COUNT, DAY)
        if self._uses_public_ntfy(recipient):
            yield from PUBLIC_NTFY_LIMITS
