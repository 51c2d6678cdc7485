"""Requests a URL each minute while edged can alert, so that a service elsewhere notices silence."""

import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future

from edged.problems import ProblemRegistry
from edged.scheduling import Timer, run_in_thread

INTERVAL_SECONDS = 60.0
POLL_SECONDS = 1.0  # while edged cannot alert
TIMEOUT_SECONDS = 15.0
MAX_ACTIVE_COUNT = 4  # bounds the threads that a trickling server can hold


class Heartbeat:
    def __init__(self, url: str, can_alert: Callable[[], bool], problems: ProblemRegistry) -> None:
        self._url = url
        self._can_alert = can_alert
        self._problems = problems
        self._active_count = 0
        self._timer = Timer(self._start_request)
        self._timer.schedule_after(POLL_SECONDS)

    def _start_request(self) -> None:
        if not self._can_alert() or self._active_count >= MAX_ACTIVE_COUNT:
            self._timer.schedule_after(POLL_SECONDS)
            return
        self._timer.schedule_after(INTERVAL_SECONDS)
        self._active_count += 1
        run_in_thread(self._request_url, self._finish_request)

    def _request_url(self) -> None:
        request = urllib.request.Request(self._url, headers={"User-Agent": "edged"})
        urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()

    def _finish_request(self, result: Future[None]) -> None:
        self._active_count -= 1
        if not (error := result.exception()):
            self._problems.clear("heartbeat_failing")
            return
        # The error's own text may hold the URL.
        is_refusal = isinstance(error, urllib.error.HTTPError)
        reason = f"answered HTTP {getattr(error, 'code', 0)}" if is_refusal else "cannot be reached"
        self._problems.report("heartbeat_failing", f"the heartbeat URL {reason}", level="warning")
