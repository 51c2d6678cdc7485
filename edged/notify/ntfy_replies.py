"""Reads the topics to which ntfy's buttons post, over outbound connections only."""

import json
import threading
from collections.abc import Callable, Mapping

import requests

from edged.notify.apprise_sender import (
    SOCKET_TIMEOUT_SECONDS,
    Destination,
    NtfyServer,
    describe_http_status,
)
from edged.notify.worker_protocol import WorkerEvent

# A server allows one address few subscriptions, so each carries many topics.
MAX_TOPICS_PER_STREAM = 100
READ_TIMEOUT_SECONDS = 100.0  # ntfy sends a keepalive every 45 s
MAX_RETRY_SECONDS = 60.0
MAX_LINE_BYTES = 16_384
MAX_REPLY_LENGTH = 1000

Emit = Callable[[WorkerEvent], None]
StreamKey = tuple[NtfyServer, tuple[tuple[str, str], ...]]  # with (topic, recipient) pairs


class ReplyListener:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._stop_events: dict[StreamKey, threading.Event] = {}

    def set_destinations(self, destinations: Mapping[str, Destination]) -> None:
        """`destinations` is by recipient. A replaced stream ends at its next line or timeout."""
        pairs_by_server: dict[NtfyServer, list[tuple[str, str]]] = {}
        for recipient, destination in destinations.items():
            if server := destination.ntfy_server:
                pairs_by_server.setdefault(server, []).append((destination.reply_topic, recipient))
        keys = {
            (server, tuple(pairs[start : start + MAX_TOPICS_PER_STREAM]))
            for server, pairs in pairs_by_server.items()
            for start in range(0, len(pairs), MAX_TOPICS_PER_STREAM)
        }
        for key in self._stop_events.keys() - keys:
            self._stop_events.pop(key).set()
        for key in keys - self._stop_events.keys():
            stopped = self._stop_events[key] = threading.Event()
            threading.Thread(target=self._run_stream, args=(key, stopped), daemon=True).start()

    def _run_stream(self, key: StreamKey, stopped: threading.Event) -> None:
        server, pairs = key
        topics = ",".join(dict.fromkeys(topic for topic, _ in pairs))
        recipients = [recipient for _, recipient in pairs]
        retry_seconds = 1.0
        while not stopped.is_set():
            failure: str | None = None
            try:
                # Each connection rereads the server's cache, and the daemon drops the duplicates.
                with _open_stream(server, f"{topics}/json?since=all") as response:
                    if response.status_code != requests.codes.ok:
                        failure = describe_http_status(response.status_code)
                    else:
                        self._report_status(recipients, None, stopped)
                        if self._read_lines(response, stopped):
                            retry_seconds = 1.0
            except Exception:  # requests and urllib3 raise many types, whose text holds the URL
                failure = "the service cannot be reached"
            if failure:
                self._report_status(recipients, failure, stopped)
            stopped.wait(retry_seconds)
            retry_seconds = min(MAX_RETRY_SECONDS, retry_seconds * 2)

    def _report_status(
        self, recipients: list[str], failure: str | None, stopped: threading.Event
    ) -> None:
        if not stopped.is_set():
            self._emit({"type": "reply_status", "recipients": recipients, "failure": failure})

    def _read_lines(self, response: requests.Response, stopped: threading.Event) -> bool:
        """Emit each reply until the stream ends. Return whether it was an ntfy stream."""
        was_opened, buffer = False, b""
        try:
            for chunk in response.iter_content(chunk_size=None):
                if stopped.is_set():
                    break
                *lines, buffer = (buffer + chunk).split(b"\n")
                buffer = buffer[:MAX_LINE_BYTES]
                for event in map(_parse_event, lines):
                    was_opened |= event.get("event") == "open"
                    text = event.get("message", "")
                    if event.get("event") == "message" and len(text) <= MAX_REPLY_LENGTH:
                        self._emit({"type": "reply", "id": str(event["id"]), "text": str(text)})
        except requests.RequestException:
            pass
        return was_opened


def _parse_event(line: bytes) -> dict[str, str]:
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}


def _open_stream(server: NtfyServer, path: str) -> requests.Response:
    headers = {"Authorization": f"Bearer {server.token}"} if server.token else {}
    return requests.get(
        f"{server.base_url}/{path}",
        headers=headers,
        auth=server.basic_auth,
        verify=server.verify,
        timeout=(SOCKET_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS),
        stream=True,
    )
