"""The delivery process. It keeps no state worth saving, and exits when its standard input ends."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from typing import TextIO

from edged.errors import InputError
from edged.notify.apprise_sender import Destination
from edged.notify.ntfy_replies import ReplyListener
from edged.notify.worker_protocol import SendRequest, WorkerEvent, WorkerRecipient, WorkerRequest


class Worker:
    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._output_lock = threading.Lock()
        self._destinations: dict[str, Destination] = {}
        self._errors: dict[str, str] = {}
        self._replies = ReplyListener(self._emit)

    def handle_request(self, request: WorkerRequest) -> None:
        if request["type"] == "configure":
            self._configure(request["recipients"])
        else:
            self._emit({"type": "accepted"})
            threading.Thread(target=self._send, args=(request,), daemon=True).start()

    def _configure(self, recipients: Mapping[str, WorkerRecipient]) -> None:
        destinations, errors = {}, {}
        for key, recipient in recipients.items():
            try:
                destinations[key] = Destination(recipient["url"])
            except InputError as error:
                errors[key] = str(error)
            except Exception as error:  # one plugin's bug must not stop the other recipients
                errors[key] = f"Apprise raised {type(error).__name__} for its URL"
        self._destinations, self._errors = destinations, errors
        public = [key for key, destination in destinations.items() if destination.is_public_ntfy]
        self._emit({"type": "configured", "errors": errors, "public_ntfy": public})
        self._replies.set_destinations(
            {key: entry for key, entry in destinations.items() if recipients[key]["has_buttons"]}
        )

    def _send(self, request: SendRequest) -> None:
        key = request["recipient"]
        failure: str | None = self._errors.get(key, "it has no URL")
        if destination := self._destinations.get(key):
            failure = destination.send(request["content"])
        self._emit({"type": "result", "number": request["number"], "failure": failure})

    def _emit(self, event: WorkerEvent) -> None:
        with self._output_lock:
            print(json.dumps(event), file=self._output, flush=True)


def main() -> None:
    # Standard output is the protocol, so whatever a plugin prints goes to the discarded stderr.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    worker = Worker(output)
    for line in sys.stdin.buffer:
        worker.handle_request(json.loads(line))
    os._exit(0)  # a hung delivery must not keep the process alive


if __name__ == "__main__":
    main()
