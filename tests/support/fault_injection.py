"""Injects disk, clock and network faults into the daemon.

`python fault_injection.py DIRECTORY run ...` is `edged run ...` with the faults set in DIRECTORY.
"""

import ctypes
import select
import shutil
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

SQLITE_READONLY, SQLITE_FULL = 8, 13


def build_patched_launcher(target, expression):
    """A Daemon launcher that replaces the dotted name `target`. It fails if `target` is missing."""
    code = f"from unittest.mock import patch; patch({target!r}, {expression}).start()"
    return [sys.executable, "-c", f"{code}; import edged.__main__"]


class FaultInjector:
    """Pass `launcher` to a Daemon. Faults take effect as soon as they are set."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.synced_directory = self.directory / "synced"
        self.synced_directory.mkdir(parents=True, exist_ok=True)
        self.launcher = [sys.executable, __file__, str(self.directory)]

    def set_faults(self, **settings):
        """sync_seconds, write_error, wall_ahead, uptime_ahead, boot; `stalled` blocks syncs."""
        for name, value in settings.items():
            (temporary := self.directory / "temporary").write_text(str(float(value)))
            temporary.rename(self.directory / name)

    def get_fault(self, name):
        with suppress(FileNotFoundError):
            return float((self.directory / name).read_text())
        return 0.0

    def cut_power(self, daemon, wall_ahead=0.0):
        """Kill `daemon`, discard its unsynced writes, and simulate a reboot."""
        daemon.kill()
        for file in daemon.state_dir.glob("edged.db*"):
            file.unlink()
        for file in self.synced_directory.glob("edged.db*"):
            shutil.copy(file, daemon.state_dir)
        self.set_faults(
            boot=self.get_fault("boot") + 1, uptime_ahead=-time.monotonic(), wall_ahead=wall_ahead
        )

    def offset_clocks(self):
        wall, monotonic, uptime_ahead = time.time, time.monotonic, self.get_fault("uptime_ahead")
        time.time = lambda: wall() + self.get_fault("wall_ahead")
        time.monotonic = lambda: monotonic() + uptime_ahead
        self.set_faults(boot=self.get_fault("boot"))
        patch("edged.daemon.clock.BOOT_ID_PATH", self.directory / "boot").start()
        patch("edged.daemon.clock.SYNCHRONIZED_PATH", self.directory / "synchronized").start()

    def intercept_sqlite_io(self):
        """Wrap SQLite's VFS, so that the faults apply to its real writes and syncs."""
        import _sqlite3

        pointer, integer, function = ctypes.c_void_p, ctypes.c_int, ctypes.CFUNCTYPE
        Open = function(integer, pointer, pointer, pointer, integer, pointer)
        Write = function(integer, pointer, pointer, integer, ctypes.c_int64)
        Sync = function(integer, pointer, integer)
        # Offsets, in pointers, within sqlite3_vfs and sqlite3_io_methods.
        open_offset, delete_offset, write_offset, sync_offset = (
            (5 if ctypes.sizeof(pointer) == 8 else 6),
            1,
            3,
            5,
        )
        Delete = function(integer, pointer, ctypes.c_char_p, integer)
        library = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
        library.sqlite3_vfs_find.restype = ctypes.POINTER(pointer)
        vfs = library.sqlite3_vfs_find(None)
        real_open, real_delete = Open(vfs[open_offset]), Delete(vfs[open_offset + delete_offset])
        files, tables = {}, {}

        @Write
        def write(file, *rest):
            return int(self.get_fault("write_error")) or Write(files[file][1][write_offset])(
                file, *rest
            )

        @Sync
        def sync(file, flags):
            time.sleep(self.get_fault("sync_seconds"))
            while self.get_fault("stalled"):
                time.sleep(0.005)
            path, methods = files[file]
            shutil.copy(path, self.synced_directory / "partial")
            (self.synced_directory / "partial").rename(self.synced_directory / path.name)
            return Sync(methods[sync_offset])(file, flags)

        @Delete
        def delete(vfs, name, sync_directory):
            (self.synced_directory / Path(name.decode()).name).unlink(missing_ok=True)
            return real_delete(vfs, name, sync_directory)

        @Open
        def open_file(vfs, name, file, flags, flags_out):
            result = real_open(vfs, name, file, flags, flags_out)
            slot = ctypes.cast(file, ctypes.POINTER(pointer))
            if result == 0 and name:
                methods = (pointer * 19).from_address(slot[0])
                files[file] = Path(ctypes.string_at(name).decode()), methods
                table = tables.setdefault(slot[0], (pointer * 19)(*methods))
                table[write_offset], table[sync_offset] = (
                    ctypes.cast(write, pointer),
                    ctypes.cast(sync, pointer),
                )
                slot[0] = ctypes.addressof(table)
            return result

        vfs[open_offset] = ctypes.cast(open_file, pointer)
        vfs[open_offset + delete_offset] = ctypes.cast(delete, pointer)
        self._callbacks = write, sync, delete, open_file


class TcpProxy:
    """A loopback proxy to a broker that can stop forwarding without closing its connections."""

    def __init__(self, port):
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        self._peers, self._blackholed = {}, []
        self._blackhole_requested = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run_proxy, daemon=True)
        self._thread.start()

    def blackhole_connections(self):
        """Stop forwarding on the open connections. New connections work."""
        self._blackhole_requested.set()

    def transform_data(self, data):
        """A subclass may alter the forwarded bytes."""
        return data

    def _run_proxy(self):
        while not self._closing:
            ready = select.select([self._listener, *self._peers], [], [], 0.05)[0]
            if self._blackhole_requested.is_set():
                self._blackholed += self._peers
                self._peers.clear()
                self._blackhole_requested.clear()
            for endpoint in ready:
                if endpoint is self._listener:
                    client = endpoint.accept()[0]
                    upstream = socket.create_connection(("127.0.0.1", self._port))
                    for each in (client, upstream):
                        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._peers |= {client: upstream, upstream: client}
                elif endpoint in self._peers:
                    self._forward(endpoint)

    def _forward(self, endpoint):
        with suppress(OSError):
            if data := endpoint.recv(1 << 16):
                self._peers[endpoint].sendall(self.transform_data(data))
                return
        other = self._peers.pop(endpoint)
        self._peers.pop(other).close()
        other.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        for endpoint in (self._listener, *self._peers, *self._blackholed):
            endpoint.close()


if __name__ == "__main__":
    from edged.cli.main import main

    injector = FaultInjector(sys.argv[1])
    injector.offset_clocks()
    injector.intercept_sqlite_io()
    sys.exit(main(sys.argv[2:]))
