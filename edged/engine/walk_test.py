"""A walk test, which ticks off each sensor that is set off."""

from math import inf

from edged.engine.records import WalkTestRecord

MAX_WALK_TEST_SECONDS = 900.0


class WalkTest:
    """While it runs, only a backstop opens an incident, and each sensor's alarms count apart."""

    key = "walk_test"
    is_urgent = True

    def __init__(self) -> None:
        self.ends_at = inf
        self.tested: dict[str, None] = {}  # kept after the end, as the result

    @property
    def is_running(self) -> bool:
        return self.ends_at != inf

    def start(self, seconds: float, now: float) -> None:
        self.ends_at, self.tested = now + min(seconds, MAX_WALK_TEST_SECONDS), {}

    def stop(self) -> None:
        self.ends_at = inf

    def to_record(self) -> WalkTestRecord:
        return {"ends_at": self.ends_at if self.is_running else None, "tested": list(self.tested)}

    def restore(self, record: WalkTestRecord) -> None:
        self.ends_at = inf if record["ends_at"] is None else record["ends_at"]
        self.tested = dict.fromkeys(record["tested"])
