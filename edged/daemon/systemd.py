"""sd_notify: readiness, status and the watchdog. Outside systemd it does nothing."""

import math
import os
import socket
from contextlib import suppress


class SystemdNotifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        timeout_microseconds = os.environ.get("WATCHDOG_USEC", "")
        is_watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.watchdog_interval = math.inf
        if timeout_microseconds.isdigit() and is_watched:
            self.watchdog_interval = int(timeout_microseconds) / 4e6
        self._status = ""

    def notify(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)

    def ping_watchdog(self) -> None:
        """Call only from the loop that raises alerts."""
        if self.watchdog_interval < math.inf:
            self.notify("WATCHDOG=1")

    def set_status(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self.notify(f"STATUS={status.splitlines()[0][:500]}")
