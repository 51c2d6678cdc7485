"""A process that turns alarms into alerts, and its resource usage on Linux."""

import os
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from benchmarks.harness.synthetic_homes import (
    Alarm,
    Data,
    MessageGenerator,
    Room,
    build_home,
    build_preset_home,
    save_home,
)

HARNESS_DIRECTORY = Path(__file__).parent
MIB = 1 << 20


class BenchmarkError(Exception):
    """A system under test failed or gave a wrong result, so its measurements are invalid."""


def build_clean_environment() -> dict[str, str]:
    """Return os.environ without EDGED_* settings, and with bytecode caching enabled."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("EDGED_") and name != "PYTHONDONTWRITEBYTECODE"
    }


class SystemUnderTest(ABC):
    """It publishes a room's alert on NAME/HOME/alerts/ROOM."""

    def __init__(self, name: str, directory: Path, rooms: Sequence[Room]) -> None:
        self.name = name
        self.directory = directory / name
        self.directory.mkdir(parents=True)
        self.messages = MessageGenerator(rooms)
        self.command: list[object] = []
        self.environment = build_clean_environment()
        self.process: subprocess.Popen | None = None

    @abstractmethod
    def is_expected_alert(self, alert: Data, alarm: Alarm) -> bool:
        """Return whether the payload `alert` matches the evidence of `alarm`."""

    def get_alert_topic(self, room: Room) -> str:
        return f"{self.name}/{room.home}/alerts/{room.name}"

    def start(self) -> None:
        with (self.directory / "output.log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                cwd=self.directory,
                env=self.environment,
                stdout=log,
                stderr=log,
            )

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def build_error(self, description: str) -> BenchmarkError:
        log = (self.directory / "output.log").read_text(errors="replace")
        return BenchmarkError(f"{self.name} {description}. Its log ends:\n{log[-3000:]}")

    def get_cpu_seconds(self) -> float:
        """Return the CPU time of all threads. The clock id is that of clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def get_memory_mib(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / MIB

    def get_file_versions(self) -> set[tuple[Path, int]]:
        """Return the path and modification time of each file in the working directory."""
        return {(p, p.stat().st_mtime_ns) for p in self.directory.rglob("*") if p.is_file()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class EdgedProcess(SystemUnderTest):
    build_home = staticmethod(build_home)

    def __init__(
        self,
        name: str,
        directory: Path,
        port: int,
        homes: Sequence[Sequence[Room]],
        python: str | Path = sys.executable,
    ) -> None:
        super().__init__(name, directory, [room for rooms in homes for room in rooms])
        for rooms in homes:
            save_home(self.build_home(rooms), self.directory / "homes")
        self.command = [python, "-m", "edged", "run", "homes", "--state-dir", "state"]
        self.command += ["--broker", f"mqtt://127.0.0.1:{port}", "--prefix", name]

    def is_expected_alert(self, alert: Data, alarm: Alarm) -> bool:
        reported = {entry["sensor"] for entry in alert["evidence"] if entry["state"] == "alarm"}
        is_above_threshold = (
            alert["reason"] == "threshold" and alert["posterior"] >= alert["threshold"]
        )
        # In a burst, a detector's copy in the safety session can overtake a hint.
        hints = {sensor.name for sensor in alarm.room.hints}
        expected = {sensor.name for sensor in alarm.sounding}
        return is_above_threshold and reported - hints == expected - hints


class PresetEdgedProcess(EdgedProcess):
    build_home = staticmethod(build_preset_home)

    def get_alert_topic(self, room: Room) -> str:
        return f"{self.name}/{room.home}/alerts/fire"


class EchoProcess(SystemUnderTest):
    def __init__(
        self, name: str, directory: Path, port: int, rooms: Sequence[Room], python: str | Path
    ) -> None:
        super().__init__(name, directory, rooms)
        detectors = [sensor.name for room in rooms for sensor in room.detectors]
        self.command = [python, "-P", HARNESS_DIRECTORY / "echo.py", port, name, *detectors]

    def is_expected_alert(self, alert: Data, alarm: Alarm) -> bool:
        return alert["sensor"] == alarm.detector.name
