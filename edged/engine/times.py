"""Conversions between Unix time and ISO 8601."""

from datetime import UTC, datetime
from functools import lru_cache

from edged.errors import InputError

TimeLike = float | str | datetime

MAX_UNIX_TIME = 2.0**35  # in the year 3058
_SECOND_SUFFIXES = [f":{second:02}Z" for second in range(60)]


def format_time(unix_time: float) -> str:
    minute, second = divmod(int(unix_time + 1e-6), 60)
    return _format_minute(minute) + _SECOND_SUFFIXES[second]


@lru_cache(maxsize=64)
def _format_minute(minute: int) -> str:
    return datetime.fromtimestamp(60 * minute, UTC).isoformat()[:16]


def to_unix_time(time: TimeLike) -> float:
    if isinstance(time, datetime):
        return time.timestamp()
    return parse_time(time) if isinstance(time, str) else time


def parse_time(text: str) -> float:
    """Return the Unix time of ISO 8601 `text`. A time with no zone is local."""
    # Mosquitto writes local time, a meaningless Z, and then the real offset.
    normalized = text.strip().upper().replace("Z+", "+").replace("Z-", "-")
    try:
        time = datetime.fromisoformat(normalized)
        if 1970 <= time.year < 3000:
            return time.timestamp()
    except ValueError:
        pass
    raise InputError(f"'{text[:40]}' is not an ISO 8601 time; write it like 2027-01-04T18:30:00Z")
