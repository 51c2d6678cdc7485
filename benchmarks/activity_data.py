"""The ARAS and van Kasteren houses as sensor intervals and activity episodes.

The data and their labels are the work of Alemdar, Ertan, Incel and Ersoy (ARAS, 2013) and of van
Kasteren, Englebienne and Kröse (2010). They are not part of edged: pass their directory.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

DAY = 86400
ARAS_START = datetime(2013, 1, 7, tzinfo=UTC).timestamp()  # the files carry no dates
ARAS_SENSORS = (
    "wardrobe_1 couch_bed tv_receiver couch_1 couch_2 chair_1 chair_2 fridge kitchen_drawer "
    "wardrobe_2 bathroom_cabinet house_door bathroom_door shower_door hall_sonar kitchen_sonar "
    "tap water_closet kitchen_temperature bed_force"
)
ARAS_TARGETS = {
    "cooking": (3, 5, 7),
    "eating": (4, 6, 8),
    "toilet": (15,),
    "shower": (14,),
    "tv": (12,),
    "sleep": (11,),
}
ARAS_GOING_OUT = 2
KASTEREN_TARGETS = {"cooking": (13, 15), "toilet": (4,), "shower": (5,), "bed": (10,), "away": (1,)}


@dataclass(frozen=True)
class ActivityDataset:
    """Intervals are arrays of (start, end) rows in Unix seconds, sorted and not overlapping."""

    name: str
    start: float
    end: float
    sensors: dict[str, np.ndarray]
    targets: dict[str, np.ndarray]

    @property
    def middle(self) -> float:
        """The midnight that ends the first half of the days."""
        first, last = self.start // DAY, -(-self.end // DAY)
        return (first + (last - first) // 2) * DAY


def find_runs(flags: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0, append=0))
    return edges.reshape(-1, 2).astype(float)


def clip_intervals(intervals: np.ndarray, start: float, end: float) -> np.ndarray:
    return intervals[(intervals[:, 1] > start) & (intervals[:, 0] < end)].clip(start, end)


def read_aras(directory: Path) -> ActivityDataset:
    files = [directory / "aras" / "House_A" / f"DAY_{day}.txt.gz" for day in range(1, 31)]
    rows = np.concatenate([np.loadtxt(file, dtype=np.int8) for file in files])
    residents = rows[:, 20:]
    targets = {name: np.isin(residents, ids).any(axis=1) for name, ids in ARAS_TARGETS.items()}
    targets["away"] = (residents == ARAS_GOING_OUT).all(axis=1)
    return ActivityDataset(
        "ARAS A",
        ARAS_START,
        ARAS_START + len(rows),
        {name: find_runs(rows[:, i]) + ARAS_START for i, name in enumerate(ARAS_SENSORS.split())},
        {name: find_runs(flags) + ARAS_START for name, flags in targets.items()},
    )


def read_kasteren(directory: Path, letter: str) -> ActivityDataset:
    readings, activities = (
        _read_kasteren_rows(directory / "kasteren" / f"house{letter}-{part}.txt")
        for part in ("ss", "as")
    )
    start, end = activities[:, 0].min(), activities[:, 1].max()

    def select_intervals(rows: np.ndarray, ids: tuple[int, ...]) -> np.ndarray:
        flags = np.zeros(int(end - start), dtype=bool)
        for begin, finish, _ in rows[np.isin(rows[:, 2], ids)]:
            flags[max(0, begin - start) : max(0, max(finish, begin + 1) - start)] = True
        return find_runs(flags) + start

    return ActivityDataset(
        f"Kasteren {letter}",
        float(start),
        float(end),
        {f"sensor_{id_}": select_intervals(readings, (id_,)) for id_ in np.unique(readings[:, 2])},
        {name: select_intervals(activities, ids) for name, ids in KASTEREN_TARGETS.items()},
    )


def _read_kasteren_rows(path: Path) -> np.ndarray:
    def parse_seconds(text: str) -> int:
        return int(datetime.strptime(text, "%d-%b-%Y %H:%M:%S").replace(tzinfo=UTC).timestamp())

    lines = (line.split("\t") for line in path.read_text().splitlines() if line.strip())
    return np.array(
        [(parse_seconds(start), parse_seconds(end), int(id_)) for start, end, id_, *_ in lines]
    )


def format_timestamp(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()


def write_history(house: ActivityDataset, start: float, end: float, path: Path) -> None:
    """Write every sensor's state at `start`, and then its changes until `end`."""
    messages = []
    for name, intervals in house.sensors.items():
        inside = clip_intervals(intervals, start, end)
        if not len(inside) or inside[0, 0] > start:
            messages.append((start, name, "off"))
        for begin, finish in inside:
            messages += [(begin, name, "on"), (finish, name, "off")]
    with path.open("w") as file:
        for time, name, value in sorted(messages):
            line = {
                "tst": format_timestamp(time),
                "topic": f"house/{name}",
                "payload": value,
                "retain": 0,
            }
            print(json.dumps(line), file=file)


def write_labels(cause: str, intervals: np.ndarray, path: Path) -> None:
    rows = [
        f"{format_timestamp(start)},{format_timestamp(end)},{cause}\n" for start, end in intervals
    ]
    path.write_text("start,end,cause\n" + "".join(rows))


def build_unlinked_home_text(house: ActivityDataset, target: str) -> str:
    """Return the initial home of every row: one cause, and sensors with only a topic."""
    sensors = "".join(f"  {name}: {{topic: house/{name}}}\n" for name in house.sensors)
    return (
        f"home: house\ntimezone: UTC\ncauses:\n  {target}: {{every: 1d}}\n"
        f"sensors:\n{sensors}alerts:\n  {target}: {{threshold: 0.5}}\n"
    )
