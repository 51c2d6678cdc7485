"""The lines that the daemon adds to a history, so that a replay sees what its engine saw.

They are never published. Their topic is PREFIX/HOME/daemon, and their payload is a `Marker`.
"""

from typing import TypedDict

from pydantic_core import from_json

MARKER_TOPIC_LEVEL = "daemon"
# A backlog ends this long after its last marker, because a crash leaves it without an end marker.
MAX_BACKLOG_SECONDS = 60.0


class Marker(TypedDict, total=False):
    backlog_start: float  # the following messages were sent up to this many seconds ago
    backlog_end: float  # always 0
    clock_step: float  # in seconds


def parse_marker(payload: bytes | str) -> dict[str, float]:
    """Return the numbers in a `Marker`. An invalid payload has none."""
    try:
        entries = from_json(payload).items()
    except (ValueError, AttributeError):
        return {}
    return {k: v for k, v in entries if type(v) in (int, float) and abs(v) < 1e10}
