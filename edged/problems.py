"""The daemon's current operational problems. Each is logged once, when it appears or changes."""

import time
from collections.abc import Iterator
from typing import Literal

import structlog

# Users see these names in `edged status` and as log events.
ProblemKind = Literal[
    "alerts_refused",
    "bad_home",
    "broker_unreachable",
    "client_id_in_use",
    "deaf",
    "durability_lost",
    "heartbeat_failing",
    "home_assistant_gap",
    "home_assistant_token_refused",
    "home_assistant_unreachable",
    "home_overloaded",
    "internal_error",
    "no_control_socket",
    "no_metrics",
    "no_safety_session",
    "nothing_heard",
    "outbox_full",
    "prefix_in_use",
    "publish_refused",
    "recipient_failing",
    "replies_unavailable",
    "retain_unavailable",
    "service_failing",
    "session_lost",
    "size_limit",
    "state_not_restored",
    "store_corrupt",
    "subscription_downgraded",
    "subscription_refused",
    "suspected_loss",
    "unknown_entity",
    "unknown_service",
]

log = structlog.get_logger()


class ProblemRegistry:
    """`subject` distinguishes problems of one kind: a home, a file or an MQTT session."""

    def __init__(self) -> None:
        self._details: dict[tuple[ProblemKind, str], str] = {}
        self._report_times: dict[tuple[ProblemKind, str], float] = {}

    def report(
        self,
        kind: ProblemKind,
        detail: str,
        subject: str = "",
        *,
        level: Literal["warning", "error"] = "error",
    ) -> None:
        self._report_times[kind, subject] = time.monotonic()
        if self._details.get((kind, subject)) != detail:
            self._details[kind, subject] = detail
            getattr(log, level)(kind, detail=detail)

    def clear(self, kind: ProblemKind, subject: str = "") -> None:
        if self._details.pop((kind, subject), None):
            del self._report_times[kind, subject]
            log.info("problem_over", problem=f"{kind} {subject}".strip())

    def get_subjects(self, kind: ProblemKind) -> set[str]:
        return {subject for other_kind, subject in self._details if other_kind == kind}

    def iterate_entries(self) -> Iterator[tuple[ProblemKind, str, str, float]]:
        """Yield each kind, subject and detail, and the seconds since it was last reported."""
        for key, detail in self._details.items():
            yield *key, detail, time.monotonic() - self._report_times[key]

    def get_all(self) -> list[tuple[ProblemKind, str]]:
        return [(kind, detail) for (kind, _), detail in self._details.items()]
