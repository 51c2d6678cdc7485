"""Reads a history file: JSON Lines as `mosquitto_sub -F %j` writes them, or a CSV export."""

from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from edged.config.schema import Home
from edged.engine.messages import Message
from edged.engine.times import MAX_UNIX_TIME, format_time, parse_time
from edged.errors import InputError

MAX_LINE_LENGTH = 16 << 20
# A smaller backward step is taken as a clock correction, and a larger one as an unsorted file.
MAX_BACKWARD_STEP_SECONDS = 60.0
_FORMAT_HINT = "record a history with `edged history` or `mosquitto_sub -F %j`"


def read_history(path: str | Path, home: Home | None = None) -> Iterator[Message]:
    """Return the messages of `path` lazily, in order. Home Assistant's CSV requires `home`."""
    path = Path(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        from edged.interop.ha_history import read_ha_history

        return iter(read_ha_history(path, home))
    return _read_json_lines(path)


def _read_json_lines(path: Path) -> Iterator[Message]:
    latest_time = -inf
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = iter(partial(file.readline, MAX_LINE_LENGTH), "")
        for line_number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                time, topic, payload, retained = _parse_line(line)
                if time < latest_time - MAX_BACKWARD_STEP_SECONDS:
                    raise InputError(
                        f"{format_time(time)} comes after {format_time(latest_time)}; "
                        "sort the lines by time, oldest first"
                    )
            except InputError as error:
                raise InputError(f"{path}:{line_number}: {error}") from None
            if time > latest_time:
                latest_time = time
            yield Message(latest_time, topic, payload, retained)


def _parse_line(line: str) -> tuple[float, str, bytes, bool]:
    try:
        entry = from_json(line)
        timestamp, topic, payload = entry["tst"], entry["topic"], entry["payload"]
    except ValueError as error:
        raise InputError(_describe_json_error(line, error)) from None
    except KeyError as error:
        raise InputError(f"the key {error} is missing; {_FORMAT_HINT}") from None
    except TypeError:
        raise InputError(f"each line must be one JSON object; {_FORMAT_HINT}") from None
    if type(topic) is not str:
        raise InputError(f"`topic` must be a string, not {type(topic).__name__}")
    if type(payload) is str:
        payload = payload.encode()
    else:
        payload = b"" if payload is None else to_json(payload)
    retain = entry.get("retain")
    if retain not in (0, 1, None):
        raise InputError(
            f"`retain` must be 0, 1, true or false, without quotes, not {retain!r:.40}"
        )
    time = parse_time(timestamp) if type(timestamp) is str else _validate_unix_time(timestamp)
    return time, topic, payload, retain == 1


def _describe_json_error(line: str, error: ValueError) -> str:
    if len(line) == MAX_LINE_LENGTH:
        return f"the line exceeds the maximum length of {MAX_LINE_LENGTH >> 20} MiB"
    if "\0" in line:
        return "this is not UTF-8 text; save the file as UTF-8"
    if line.lstrip().startswith("["):
        return "each line must be one JSON object, not an array; `jq -c '.[]'` converts it"
    return f"not JSON ({str(error).replace('line 1 ', '')}); {_FORMAT_HINT}"


def _validate_unix_time(timestamp: Any) -> float:
    if type(timestamp) not in (int, float) or not 0 <= timestamp < MAX_UNIX_TIME:
        raise InputError(
            f"`tst` must be an ISO 8601 time or seconds since 1970, not {timestamp!r:.40}"
        )
    return float(timestamp)
