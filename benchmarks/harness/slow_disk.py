"""Adds FSYNC_MS to each fsync of an unmodified daemon."""

import os
import select
import subprocess
from contextlib import suppress

from benchmarks.harness.load_generator import ALERT_TIMEOUT_SECONDS, LoadGenerator
from benchmarks.harness.system_under_test import HARNESS_DIRECTORY, SystemUnderTest

FSYNC_MS = 20
COMMIT_WAIT_SECONDS = 0.12  # longer than a commit on the slow disk


class SlowDisk:
    """Must be constructed before `system` starts."""

    def __init__(self, system: SystemUnderTest) -> None:
        library, pipe = system.directory / "slow_fsync.so", system.directory / "fsyncs"
        compiler = ["cc", "-shared", "-fPIC", "-o", library, HARNESS_DIRECTORY / "slow_fsync.c"]
        subprocess.run(compiler, check=True)
        os.mkfifo(pipe)
        self._fsyncs = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
        system.environment |= {
            "LD_PRELOAD": str(library),
            "FSYNC_PIPE": str(pipe),
            "FSYNC_MS": str(FSYNC_MS),
        }

    def measure_alarm_during_commit(self, generator: LoadGenerator) -> float:
        """Trigger a commit with one alarm; return the latency of another, sent during the fsync."""
        messages = generator.messages
        (first, reports), (second, (*hints, report)) = (
            messages.generate_alarm(),
            messages.generate_alarm(),
        )
        with suppress(BlockingIOError):
            os.read(self._fsyncs, 1 << 16)
        generator.send([*hints, *reports])
        generator.wait_for_alert(first)
        if not select.select([self._fsyncs], [], [], ALERT_TIMEOUT_SECONDS)[0]:
            raise generator.system.build_error("did not sync an alarm to the disk")
        sent = generator.send([report])
        latency = generator.wait_for_alert(second) - sent
        generator.send([messages.generate_clear(first), messages.generate_clear(second)])
        generator.pause(COMMIT_WAIT_SECONDS)
        return latency

    def close(self) -> None:
        os.close(self._fsyncs)
