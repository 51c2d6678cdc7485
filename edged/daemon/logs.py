"""Logging: console lines or JSON, written on a thread so that a stalled reader delays no alert."""

import logging
import os
import queue
from contextlib import suppress
from logging.handlers import QueueListener
from typing import Any

import structlog
from pydantic_core import to_json

from edged.daemon.settings import Settings

MAX_QUEUED_LINES = 2000
CLOSE_TIMEOUT_SECONDS = 1.0
SYSLOG_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}


class LogQueue(QueueListener):
    """A structlog logger that queues rendered lines for standard error, and drops on overflow."""

    def __init__(self) -> None:
        self.dropped_count = 0
        self._lines: queue.Queue[Any] = queue.Queue(MAX_QUEUED_LINES)
        super().__init__(self._lines)

    def msg(self, line: str) -> None:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            self.dropped_count += 1

    debug = info = warning = error = critical = msg

    def handle(self, record: object) -> None:
        # Not sys.stderr: a write that blocked while holding its lock would block the exit.
        data = f"{record}\n".encode(errors="replace")
        with suppress(OSError):
            while data:
                data = data[os.write(2, data) :]

    def close(self) -> None:
        """Unlike `stop`, this has a timeout."""
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(
                lambda: not self._lines.unfinished_tasks, CLOSE_TIMEOUT_SECONDS
            )


def start_logging(settings: Settings) -> LogQueue:
    is_journald = _is_stderr_journald()
    processors: list[Any] = [structlog.processors.add_log_level]
    if settings.log_format == "json" or (settings.log_format == "auto" and is_journald):
        processors += [
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            _render_for_journald if is_journald else _render_json,
        ]
    else:
        processors += [
            structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(
                colors=os.isatty(2) and "NO_COLOR" not in os.environ,
                sort_keys=False,
                pad_level=False,
                exception_formatter=structlog.dev.plain_traceback,
            ),
        ]
    log_queue = LogQueue()
    log_queue.start()
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    structlog.configure(
        processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: log_queue,
        cache_logger_on_first_use=True,
    )
    return log_queue


def _is_stderr_journald() -> bool:
    try:
        stream = os.fstat(2)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _render_json(_logger: Any, _level: str, event: dict[str, Any]) -> str:
    return to_json({"event": event.pop("event"), **event}, fallback=str).decode()


def _render_for_journald(logger: Any, level: str, event: dict[str, Any]) -> str:
    return f"<{SYSLOG_PRIORITIES[event['level']]}>{_render_json(logger, level, event)}"
