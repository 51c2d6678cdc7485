"""A daemon whose clocks skip the gaps between messages, so that simulated days take seconds.

`python simulated_clock.py FILE run ...` is `edged run ...`, ahead by the seconds stored in FILE.
"""

import mmap
import sys
import time
from pathlib import Path
from unittest.mock import patch


def _map_offset(path: Path) -> memoryview:
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("d")


class SimulatedClock:
    def __init__(self, directory: Path) -> None:
        (path := directory / "clock").write_bytes(bytes(8))
        self.launcher = [sys.executable, "-P", __file__, str(path)]
        self._offset = _map_offset(path)

    def jump_to(self, seconds: float) -> None:
        self._offset[0] = seconds


if __name__ == "__main__":
    import edged.mqtt.connection  # noqa: F401  (its keep-alive binds the real clock at import)
    from edged.cli.main import main

    offset, wall, monotonic = _map_offset(Path(sys.argv[1])), time.time, time.monotonic
    time.time, time.monotonic = lambda: wall() + offset[0], lambda: monotonic() + offset[0]
    # A jump during a commit must not count as a stalled disk, nor any jump as a stalled process.
    patch("edged.daemon.stall_detector.STALL_SECONDS", 1e6).start()
    patch("edged.storage.commit_policy.COMMIT_TIMEOUT_SECONDS", 1e6).start()
    patch("edged.storage.commit_policy.BLOCKING_COMMIT_TIMEOUT_SECONDS", 1e6).start()
    sys.exit(main(sys.argv[2:]))
