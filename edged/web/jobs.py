"""Runs long work on threads, so that a page can show its progress and no other page waits."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from edged.errors import InputError
from edged.web.wording import describe_error

MAX_RUNNING_COUNT = 2
MAX_KEPT_COUNT = 20

Result = TypeVar("Result")

log = structlog.get_logger()


@dataclass
class Job:
    activity: str  # shown beside the progress bar
    template: str  # renders `result`
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    progress: float | None = None  # from 0 to 1, if it is known
    result: dict[str, Any] | None = None
    error: str | None = None

    @property
    def is_done(self) -> bool:
        return self.result is not None or self.error is not None


class JobRunner:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}
        self._slots = threading.Semaphore(MAX_RUNNING_COUNT)
        self._executor = ThreadPoolExecutor(MAX_RUNNING_COUNT)

    async def run_analysis(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Wait for `work`, which does not occupy the threads that the live pages need."""
        return await asyncio.get_running_loop().run_in_executor(self._executor, work, *arguments)

    def start(
        self, job: Job, work: Callable[[Job], dict[str, Any]], key: Hashable | None = None
    ) -> Job:
        """Return `job`, or the earlier job with the same `key` unless that failed."""
        if (earlier := self._jobs.get(key)) and not earlier.error:
            return earlier
        if len(self._jobs) >= MAX_KEPT_COUNT:
            oldest_key = next((key for key, kept in self._jobs.items() if kept.is_done), None)
            if oldest_key is None:
                raise InputError(f"{MAX_KEPT_COUNT} analyses are in progress; try again later")
            del self._jobs[oldest_key]
        self._jobs[job.id if key is None else key] = job
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def get_job(self, job_id: str) -> Job:
        if job := next((job for job in self._jobs.values() if job.id == job_id), None):
            return job
        raise InputError("that result has expired; start again")

    def get_result(self, job_id: str, template: str) -> dict[str, Any]:
        job = self.get_job(job_id)
        if job.result is None or job.template != template:
            raise InputError("that result is not ready; start again")
        return job.result

    def _run(self, job: Job, work: Callable[[Job], dict[str, Any]]) -> None:
        with self._slots:
            try:
                job.result = work(job)
            except (InputError, OSError) as error:
                job.error = describe_error(error)
            except Exception:
                log.exception("fault", activity=job.activity)
                job.error = "an internal error occurred; the console's log has the traceback"
