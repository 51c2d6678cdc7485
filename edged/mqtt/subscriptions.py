"""Keeps the broker's subscriptions equal to the required filters, and reports rejected ones."""

from collections.abc import Iterable

from edged.mqtt.connection import Connection, SubAckReceived
from edged.mqtt.filters import merge_overlapping_filters
from edged.problems import ProblemKind, ProblemRegistry
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import SessionKeys

MAX_REPORTED_FILTERS = 5


class SubscriptionManager:
    def __init__(self, session_name: str, commits: CommitScheduler, problems: ProblemRegistry):
        self.filters: set[str] = set()
        self._session_name = session_name
        self._record_key = SessionKeys(session_name).filters
        self._commits = commits
        self._problems = problems
        self._refused: set[str] = set()
        self._downgraded: set[str] = set()

    def set_filters(self, filters: Iterable[str], refresh: Iterable[str]) -> set[str]:
        """Return the filters to subscribe to: the new ones, and those that cover `refresh`."""
        previous, self.filters = self.filters, merge_overlapping_filters(filters)
        refresh = set(refresh)
        changed = self.filters - previous | self.filters & refresh
        if refresh - self.filters:  # a merged filter may be part of any wildcard filter
            changed |= {each for each in self.filters if "+" in each or "#" in each}
        return changed

    def subscribe(self, connection: Connection, filters: set[str]) -> None:
        """Subscribe to `filters`, and unsubscribe from the session's obsolete filters."""
        stored = set(self._commits.get_record(self._record_key) or ())
        connection.subscribe(sorted(filters))
        connection.unsubscribe(sorted(stored - self.filters))
        self._commits.set_record(self._record_key, sorted(stored | self.filters))
        self._commits.request_commit()
        self._refused = (self._refused - filters) & self.filters
        self._downgraded = (self._downgraded - filters) & self.filters

    def confirm_filters(self) -> None:
        """The broker has processed every SUBSCRIBE and UNSUBSCRIBE."""
        self._commits.set_record(self._record_key, sorted(self.filters))

    def handle_suback(self, suback: SubAckReceived) -> None:
        self._refused.update(suback.refused_filters)
        self._downgraded.update(suback.downgraded_filters)
        if suback.is_last:
            self._report("subscription_refused", self._refused, "refused")
            self._report("subscription_downgraded", self._downgraded, "granted only QoS 0 for")

    def _report(self, kind: ProblemKind, filters: set[str], outcome: str) -> None:
        if not filters:
            self._problems.clear(kind, self._session_name)
            return
        names = ", ".join(sorted(filters)[:MAX_REPORTED_FILTERS])
        names += ", ..." if len(filters) > MAX_REPORTED_FILTERS else ""
        detail = f"the broker {outcome} the subscription to {names}, so alarms can be missed"
        self._problems.report(kind, f"{detail}; check its ACL and max_qos", self._session_name)
