"""The daemon's side of the delivery worker: starts it, watches it, and replaces it."""

import asyncio
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count

from pydantic_core import from_json, to_json

from edged.notify.notification import Notification, RecipientKey, ResultCallback, render_text
from edged.notify.tokens import TokenSigner
from edged.notify.worker_protocol import (
    OutgoingMessage,
    WorkerEvent,
    WorkerRecipient,
    WorkerRequest,
)
from edged.scheduling import Timer, start_task

DELIVERY_TIMEOUT_SECONDS = 45.0
CONFIGURE_TIMEOUT_SECONDS = 120.0  # a small Pi takes many seconds to import Apprise
ACCEPT_TIMEOUT_SECONDS = 10.0
# The worker is replaced once this many of its threads have outlasted DELIVERY_TIMEOUT_SECONDS.
MAX_ABANDONED_COUNT = 16
MAX_RESTART_DELAY_SECONDS = 30.0
MAX_LINE_BYTES = 64 << 20

ACKNOWLEDGE_REPLY, FALSE_REPLY = "ack", "false"


class AppriseTransport:
    """`on_event` gets the worker's events that are not the result of a delivery."""

    def __init__(
        self,
        signer: TokenSigner,
        get_time: Callable[[], float],
        on_event: Callable[[WorkerEvent], None],
    ) -> None:
        self._signer = signer
        self._get_time = get_time
        self._on_event = on_event
        self._recipients: dict[str, WorkerRecipient] = {}
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._unwritten: dict[int, WorkerRequest] = {}  # while no worker is running
        self._pending: dict[int, tuple[ResultCallback, asyncio.TimerHandle]] = {}
        self._numbers = count(1)
        self._abandoned: set[int] = set()
        self._watchdog = Timer(self._kill_worker)

    def set_recipients(self, recipients: Mapping[RecipientKey, WorkerRecipient]) -> None:
        """The worker runs only while there are recipients."""
        previous, self._recipients = self._recipients, {str(k): v for k, v in recipients.items()}
        if not recipients:
            self.close()
        elif not self._task:
            self._task = start_task(self._supervise_worker())
        elif self._process and self._recipients != previous:
            self._write_configuration()

    def send(self, notification: Notification, on_result: ResultCallback) -> None:
        number, key = next(self._numbers), str(notification.recipient_key)
        timeout = self._loop.call_later(DELIVERY_TIMEOUT_SECONDS, self._abandon_delivery, number)
        self._pending[number] = on_result, timeout
        content = self._build_content(notification, self._recipients[key]["has_buttons"])
        request: WorkerRequest = {
            "type": "send",
            "number": number,
            "recipient": key,
            "content": content,
        }
        if self._process:
            self._write_request(request, ACCEPT_TIMEOUT_SECONDS)
        else:
            self._unwritten[number] = request

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        self._kill_worker()
        self._task = self._process = None
        self._fail_pending("the delivery process was stopped")

    def _build_content(self, notification: Notification, has_buttons: bool) -> OutgoingMessage:
        title, message = render_text(notification, self._get_time())
        buttons = {}
        if has_buttons and notification.incident:
            token = self._signer.create_token(notification)
            if notification.can_acknowledge:
                buttons["Acknowledge"] = f"{ACKNOWLEDGE_REPLY} {token}"
            if not notification.is_drill and notification.kind != "acknowledged":
                buttons["False alarm"] = f"{FALSE_REPLY} {token}"
        fields = {
            "id": notification.id,
            "home": notification.home,
            "kind": notification.kind,
            "urgency": notification.urgency,
            "alert": notification.alert,
            "incident": notification.incident,
            "drill": "true" if notification.is_drill else None,
        }
        return {
            "title": title,
            "message": message,
            "urgency": notification.urgency,
            "buttons": buttons,
            "fields": {key: value for key, value in fields.items() if value},
        }

    async def _supervise_worker(self) -> None:
        restart_delay = 0.0
        while True:
            started_at = self._loop.time()
            try:
                reason = f"the delivery process ended with status {await self._run_worker()}"
            except OSError as error:
                reason = f"the delivery process cannot be started: {error.strerror}"
            self._process = None
            self._watchdog.cancel()
            self._fail_pending(reason)
            if self._loop.time() - started_at > 2 * MAX_RESTART_DELAY_SECONDS:
                restart_delay = 0.0
            if restart_delay:  # it keeps failing, which must not wait for an alert to be noticed
                errors = dict.fromkeys(self._recipients, reason)
                self._on_event({"type": "configured", "errors": errors, "public_ntfy": []})
            await asyncio.sleep(restart_delay)
            restart_delay = min(MAX_RESTART_DELAY_SECONDS, 2 * restart_delay or 1.0)

    async def _run_worker(self) -> int:
        environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("EDGED_")}
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "edged.notify.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # a traceback may hold a URL
            env=environment | {"PYTHONPATH": os.pathsep.join(sys.path), "MALLOC_ARENA_MAX": "2"},
            start_new_session=True,  # Ctrl-C is for the daemon, which then stops the worker
            limit=MAX_LINE_BYTES,
        )
        self._abandoned.clear()
        self._write_configuration()
        for request in self._unwritten.values():
            self._write_request(request, ACCEPT_TIMEOUT_SECONDS)
        self._unwritten.clear()
        assert process.stdout
        while (line := await process.stdout.readline()).endswith(b"\n"):
            self._handle_event(from_json(line))
        return await process.wait()

    def _write_configuration(self) -> None:
        request: WorkerRequest = {"type": "configure", "recipients": self._recipients}
        self._watchdog.cancel()
        self._write_request(request, CONFIGURE_TIMEOUT_SECONDS)

    def _write_request(self, request: WorkerRequest, timeout_seconds: float) -> None:
        assert self._process and self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(to_json(request) + b"\n")
        if not self._watchdog.is_scheduled:
            self._watchdog.schedule_after(timeout_seconds)

    def _handle_event(self, event: WorkerEvent) -> None:
        if event["type"] in ("accepted", "configured"):
            self._watchdog.cancel()
        if event["type"] == "result":
            self._abandoned.discard(event["number"])
            self._finish_delivery(event["number"], event["failure"])
        elif event["type"] != "accepted":
            self._on_event(event)

    def _abandon_delivery(self, number: int) -> None:
        self._finish_delivery(number, "the service did not answer in time")
        self._abandoned.add(number)
        if len(self._abandoned) >= MAX_ABANDONED_COUNT:
            self._kill_worker()

    def _finish_delivery(self, number: int, failure: str | None) -> None:
        self._unwritten.pop(number, None)
        if pending := self._pending.pop(number, None):
            on_result, timeout = pending
            timeout.cancel()
            on_result(failure)

    def _fail_pending(self, reason: str) -> None:
        for number in list(self._pending):
            self._finish_delivery(number, reason)

    def _kill_worker(self) -> None:
        self._watchdog.cancel()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
