"""Serves the control API on a Unix socket: one line of JSON in each direction."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from edged.daemon.control_api import ControlApi
from edged.daemon.paths import open_socket_address
from edged.daemon.schemas import Request
from edged.errors import InputError
from edged.problems import ProblemRegistry

MAX_REQUEST_BYTES = 8192
CLIENT_TIMEOUT_SECONDS = 5.0  # to send the whole request, and again to read the whole response

_REQUEST_ADAPTER: TypeAdapter[Request] = TypeAdapter(Request)


class ControlServer:
    def __init__(self, api: ControlApi, path: Path, problems: ProblemRegistry) -> None:
        self._api = api
        self._path = path
        self._problems = problems
        self._server: asyncio.Server | None = None

    async def start(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
            with open_socket_address(self._path) as address:
                self._server = await asyncio.start_unix_server(
                    self._serve_client, address, limit=MAX_REQUEST_BYTES
                )
            self._path.chmod(0o660)
        except OSError as error:
            self.report_socket_error(error)

    def report_socket_error(self, error: OSError) -> None:
        detail = f"control socket {self._path} failed ({error.strerror}); send commands over MQTT"
        self._problems.report("no_control_socket", detail, level="warning")

    def close(self) -> None:
        if self._server:
            self._server.close()
        with suppress(OSError):
            self._path.unlink()

    async def _serve_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._problems.clear("no_control_socket")
        # TimeoutError is an OSError. The task is cancelled at shutdown.
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            try:
                line = await asyncio.wait_for(reader.readline(), CLIENT_TIMEOUT_SECONDS)
                response = {"result": await self._execute(_REQUEST_ADAPTER.validate_json(line))}
            except InputError as error:
                response = {"error": str(error)}
            except ValueError:
                limit = f"{MAX_REQUEST_BYTES} bytes"
                response = {"error": f"the request is not a valid control request of up to {limit}"}
            writer.write(to_json(response, inf_nan_mode="null") + b"\n")
            writer.close()
            try:
                await asyncio.wait_for(writer.wait_closed(), CLIENT_TIMEOUT_SECONDS)
            except TimeoutError:
                writer.transport.abort()

    async def _execute(self, request: Request) -> object:
        if request["ask"] == "status":
            return await self._api.get_status(request["home"], include_homes=request["homes"])
        if request["ask"] == "command":
            return await self._api.execute_command(request["home"], request["command"])
        if request["ask"] == "summaries":
            return await self._api.get_summaries()
        if request["ask"] == "home":
            return self._api.get_home_details(request["home"])
        if request["ask"] == "changes":
            return await self._api.wait_for_changes(request["cursor"])
        await (self._api.reload() if request["ask"] == "reload" else self._api.flush())
        return None
