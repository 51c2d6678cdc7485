"""Ground truth: reads label files, and combines labels into intervals by cause and alert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from edged.analysis.intervals import Intervals, clip_intervals, merge_intervals
from edged.config.network import build_alert_event
from edged.config.schema import Home
from edged.engine.messages import Label
from edged.engine.times import format_time
from edged.errors import InputError, format_suggestion
from edged.interop.spreadsheet import TimeReader, read_columns

COLUMNS = ("start", "end", "cause")
NEGATION_PREFIX = "not "
MAX_LABEL_COUNT = 500_000
MIN_LABEL_SECONDS = 1.0


def read_labels(path: str | Path, home: Home) -> list[Label]:
    """Read a label file. Times without a UTC offset are in the time zone of `home`."""
    path = Path(path)

    def read_time_cells() -> Iterator[str]:
        return (cell for _, cells in read_columns(path, COLUMNS) for cell in cells[:2])

    times = TimeReader(ZoneInfo(home.timezone) if home.timezone else None, read_time_cells)
    labels: list[Label] = []
    names = {_normalize_name(name): name for name in (*home.alerts, *home.causes)}
    for line, cells in read_columns(path, COLUMNS):
        try:
            if len(labels) == MAX_LABEL_COUNT:
                raise InputError(f"the file has over {MAX_LABEL_COUNT:,} labels; split it")
            if not all(cells):
                raise InputError(f"the {COLUMNS[cells.index('')]} is empty; fill it in")
            start, end = times.read(cells[0]), times.read(cells[1])
            if end < start:
                raise InputError(f"the end, {cells[1]}, is before the start, {cells[0]}")
            labels.append(Label(start, end, _resolve_label_name(home, names, cells[2])))
        except InputError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    return labels


def _normalize_name(name: str) -> str:
    return "_".join(name.casefold().split())


def _resolve_label_name(home: Home, names: dict[str, str], text: str) -> str:
    prefix = (
        NEGATION_PREFIX
        if text.casefold().startswith(NEGATION_PREFIX) and _normalize_name(text) not in names
        else ""
    )
    name = text[len(prefix) :].strip()
    if name not in home.causes and name not in home.alerts:
        if _normalize_name(name) not in names:
            raise InputError(
                f"no cause '{name[:100]}'{format_suggestion(name[:100], names.values())}"
            )
        name = names[_normalize_name(name)]
    if name not in home.alerts and home.causes[name].states:
        raise InputError(f"{name} has states; give the name of an alert on one of them")
    return prefix + name


class GroundTruth:
    """The intervals labelled as real or false, by name. A later label overrides an earlier one."""

    def __init__(self, home: Home, labels: Iterable[Label], start: float, end: float) -> None:
        self.home = home
        self.start, self.end = start, end
        self.used_count = self.ignored_count = 0  # ignored: out of range, or an unknown name
        self._intervals: dict[tuple[str, bool], Intervals] = {}
        rows = defaultdict(list)
        for first, last, text in labels:
            name, is_real = text.removeprefix(NEGATION_PREFIX), not text.startswith(NEGATION_PREFIX)
            last = max(last, first + MIN_LABEL_SECONDS)
            if last <= start or first >= end or not (name in home.causes or name in home.alerts):
                self.ignored_count += 1
                continue
            self.used_count += 1
            for implied_name in self._get_implied_names(name, is_real):
                rows[implied_name].append((first, last, is_real))
        for name, labelled in rows.items():
            for is_real, intervals in _resolve_overlapping_labels(labelled).items():
                self._intervals[name, is_real] = clip_intervals(intervals, start, end)

    def _get_implied_names(self, name: str, is_real: bool) -> Iterable[str]:
        """A real alert on one cause implies that cause. A false alert negates all its causes."""
        if name in self.home.causes:
            return [name]
        causes = self._get_binary_causes(name)
        return (
            [name, *causes] if not is_real or len(self.home.get_event_terms(name)) == 1 else [name]
        )

    def _get_binary_causes(self, alert: str) -> list[str]:
        terms = build_alert_event(self.home, alert).terms
        return [
            cause for cause in terms if terms[cause] == {1} and not self.home.causes[cause].states
        ]

    def require_overlap(self) -> None:
        if self.ignored_count and not self.used_count:
            raise InputError(
                f"no label falls within the history, {format_time(self.start)} to "
                f"{format_time(self.end)}; check the labels' dates and time zone"
            )

    def get_present(self, name: str) -> Intervals:
        return self._intervals.get((name, True), merge_intervals([]))

    def get_absent(self, name: str) -> Intervals:
        return self._intervals.get((name, False), merge_intervals([]))

    def get_episodes(self, alert: str) -> Intervals:
        """Return the intervals in which the event of `alert` occurred."""
        causes = self._get_binary_causes(alert)
        by_name = [] if causes and len(self.home.get_event_terms(alert)) == 1 else [alert]
        return merge_intervals(
            np.concatenate([self.get_present(name) for name in (*by_name, *causes)])
        )


def _resolve_overlapping_labels(rows: list[tuple[float, float, bool]]) -> dict[bool, Intervals]:
    table = np.array(rows, dtype=float)
    boundaries, indices = np.unique(table[:, :2], return_inverse=True)
    segments = np.column_stack([boundaries[:-1], boundaries[1:]])
    values = np.full(len(segments), -1, dtype=np.int8)
    for (first, last), is_real in zip(indices.reshape(-1, 2).tolist(), table[:, 2], strict=True):
        values[first:last] = is_real
    return {is_real: merge_intervals(segments[values == is_real]) for is_real in (True, False)}
