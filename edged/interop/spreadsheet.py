"""Reads CSV exported by spreadsheets: any delimiter, title lines and locale-specific dates."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from operator import itemgetter
from pathlib import Path

from edged.errors import InputError

MAX_TITLE_LINE_COUNT = 30
MAX_LINE_LENGTH = 1 << 16
MAX_TIME_LENGTH = 64

_DELIMITERS = ",;\t|"
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}\b")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_SERIAL_DATE_EPOCH = datetime(1899, 12, 30)


def read_columns(path: Path, names: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each row's line number and its cells in the columns `names`, in that order."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = iter(lambda: file.readline(MAX_LINE_LENGTH), "")
        header_line, separator, columns = _find_header(path, lines, names)
        select_cells, padding = itemgetter(*columns), [""] * (max(columns) + 1)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in rows:
                cells = tuple(map(str.strip, select_cells(row + padding)))
                if (
                    any(cells)
                    and not row[0].startswith("#")
                    and _normalize_heading(cells[0]) != names[0]
                ):
                    yield header_line + rows.line_num, cells
        except csv.Error as error:
            raise InputError(
                f"{path}:{header_line + rows.line_num}: invalid CSV: {error}"
            ) from None


def _normalize_heading(cell: str) -> str:
    return cell.strip().casefold().replace(" ", "_")


def _find_header(
    path: Path, lines: Iterator[str], names: Sequence[str]
) -> tuple[int, str, list[int]]:
    best_number, best_missing = 0, list(names)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINE_COUNT), 1):
        for separator in _DELIMITERS:
            cells = [_normalize_heading(cell.strip().strip('"')) for cell in line.split(separator)]
            missing = [name for name in names if name not in cells]
            if not missing:
                if duplicates := [name for name in names if cells.count(name) > 1]:
                    raise InputError(f"{path}:{number}: duplicate column heading {duplicates[0]}")
                return number, separator, [cells.index(name) for name in names]
            if len(missing) < len(best_missing):
                best_number, best_missing = number, missing
    if best_number:
        raise InputError(
            f"{path}:{best_number}: the header has no column {' or '.join(best_missing)}; "
            f"it needs the headings {','.join(names)}"
        )
    raise InputError(
        f"{path}: no header line; start with the headings {','.join(names)}, and save as CSV UTF-8"
    )


class TimeReader:
    """Parses times to Unix seconds. A time without an offset is in `zone`, or the system zone.

    `cells` yields every time in the file. It is called only to disambiguate a date like 03/04/2027.
    """

    def __init__(self, zone: tzinfo | None, cells: Callable[[], Iterator[str]]) -> None:
        self._zone = zone
        self._read_cells = cells
        self._day_first: bool | None = None

    def read(self, text: str) -> float:
        try:
            time = self._parse(text)
            if 1971 <= time.year <= 2200:
                return (time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp()
        except InputError:
            raise
        except (ValueError, OverflowError):
            pass
        raise InputError(
            f"'{text[:MAX_TIME_LENGTH]}' is not a time; use the format 2027-01-04 18:30"
        )

    def _parse(self, text: str) -> datetime:
        if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))) < 1e6:
            return _SERIAL_DATE_EPOCH + timedelta(seconds=round(number * 86400))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            if len(text) > MAX_TIME_LENGTH:
                raise
        if _NUMBER.fullmatch(text):
            return datetime.fromtimestamp(float(text), self._zone)
        return self._parse_localized(text)

    def _parse_localized(self, text: str) -> datetime:
        from dateutil.parser import parse

        day_first = bool(_DAY_AND_MONTH.match(text)) and self._is_day_first(text)
        # dateutil takes missing fields from `default`, so different results mean a partial date.
        first_result, second_result = (
            parse(text, default=default, dayfirst=day_first, tzinfos=_require_utc_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if first_result != second_result:
            raise ValueError(text)
        return first_result

    def _is_day_first(self, text: str) -> bool:
        if self._day_first is None:
            dates = {m.groups() for cell in self._read_cells() if (m := _DAY_AND_MONTH.match(cell))}
            day_first = any(int(first) > 12 or separator == "." for first, separator, _ in dates)
            if day_first == any(int(second) > 12 for _, _, second in dates):
                raise InputError(
                    f"'{text}' could start with the day or the month; "
                    "format the dates like 2027-01-04 18:30"
                )
            self._day_first = day_first
        return self._day_first


def _require_utc_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise InputError(f"the zone {name} is ambiguous; omit it, or use an offset such as +01:00")
    return offset
