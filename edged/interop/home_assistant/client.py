"""One authenticated connection to Home Assistant's WebSocket API."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any, TypeVar

from pydantic_core import from_json, to_json
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from edged.errors import InputError
from edged.interop.home_assistant.endpoint import HomeAssistantEndpoint
from edged.interop.text import replace_unprintable

CONNECT_TIMEOUT_SECONDS = 10.0
CLOSE_TIMEOUT_SECONDS = 0.5
COMMAND_TIMEOUT_SECONDS = 120.0  # of a CLI command's whole exchange
MAX_MESSAGE_BYTES = 128 << 20
MAX_REASON_LENGTH = 200

Json = dict[str, Any]
Result = TypeVar("Result")

# At debug level the library logs each frame, and the first holds the token.
_DISABLED_LOGGER = logging.Logger("websockets", logging.CRITICAL + 1)


class HomeAssistantError(InputError):
    """Its message holds no secret."""


class DisconnectedError(HomeAssistantError):
    pass


class TokenRefusedError(HomeAssistantError):
    pass


class RequestFailedError(HomeAssistantError):
    """Home Assistant answered a request with an error."""


class _ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A redirect would send the token to an address that the owner did not configure."""
        return exc


class Client:
    def __init__(self, socket: ClientConnection, token: str) -> None:
        self._socket = socket
        self._token = token
        self._ids = count(1)
        self._results: dict[int, asyncio.Future[Json]] = {}
        self._subscriptions: dict[int, Callable[[Json], None]] = {}
        self.reader = asyncio.create_task(self._read_messages())  # ends with the connection

    async def request(self, message_type: str, **fields: object) -> Any:
        """Return the result. Raises RequestFailedError or DisconnectedError; has no timeout."""
        return await self._send_request(next(self._ids), message_type, fields)

    async def call_service(self, service: str, entities: Sequence[str], data: Json) -> None:
        domain, _, name = service.partition(".")
        target = {"target": {"entity_id": entities}} if entities else {}
        await self.request("call_service", domain=domain, service=name, service_data=data, **target)

    async def subscribe(
        self, on_event: Callable[[Json], None], message_type: str, **fields: object
    ) -> int:
        """Return the subscription's id. `on_event` may be called before this returns."""
        self._subscriptions[subscription_id := next(self._ids)] = on_event
        try:
            await self._send_request(subscription_id, message_type, fields)
        except BaseException:
            del self._subscriptions[subscription_id]
            raise
        return subscription_id

    async def unsubscribe(self, subscription_id: int) -> None:
        """Does not wait for the result."""
        del self._subscriptions[subscription_id]
        await self._send(next(self._ids), "unsubscribe_events", {"subscription": subscription_id})

    async def _send(self, request_id: int, message_type: str, fields: Json) -> None:
        with suppress(WebSocketException):  # the reader ends every request
            message = to_json({"id": request_id, "type": message_type, **fields})
            await self._socket.send(message, text=True)

    async def _send_request(self, request_id: int, message_type: str, fields: Json) -> Any:
        if self.reader.done():
            raise DisconnectedError("the connection was closed")
        future = self._results[request_id] = asyncio.get_running_loop().create_future()
        try:
            await self._send(request_id, message_type, fields)
            response = await future
        finally:
            del self._results[request_id]
        if not response:
            raise DisconnectedError("the connection was closed")
        if error := response.get("error"):
            raise RequestFailedError(_format_reason(error.get("message", error), self._token))
        return response.get("result")

    async def _read_messages(self) -> None:
        try:
            with suppress(WebSocketException):
                while True:
                    self._handle_message(_parse_message(await self._socket.recv(decode=False)))
        finally:
            for future in self._results.values():
                if not future.done():
                    future.set_result({})

    def _handle_message(self, message: Json) -> None:
        message_id = message.get("id", 0)
        if message["type"] == "event":
            if on_event := self._subscriptions.get(message_id):
                on_event(message["event"])
        elif (future := self._results.get(message_id)) and not future.done():
            future.set_result(message)


def _parse_message(data: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(message := from_json(data), dict) and "type" in message:
            return message
    raise DisconnectedError("it sent a message that is not Home Assistant's")


def _format_reason(reason: object, token: str) -> str:
    return replace_unprintable(str(reason).replace(token, "[token]")[:MAX_REASON_LENGTH])


@asynccontextmanager
async def open_client(endpoint: HomeAssistantEndpoint) -> AsyncIterator[Client]:
    """Raises DisconnectedError, TokenRefusedError, or InputError for an unusable token file."""
    token, socket, client = endpoint.read_token(), None, None
    try:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
                socket = await _ConnectWithoutRedirects(
                    endpoint.websocket_url,
                    ssl=endpoint.tls_context,
                    proxy=None,
                    compression=None,
                    ping_interval=None,
                    close_timeout=CLOSE_TIMEOUT_SECONDS,
                    max_size=MAX_MESSAGE_BYTES,
                    logger=_DISABLED_LOGGER,
                )
                await _authenticate(socket, token)
        except TimeoutError:
            raise DisconnectedError(f"no answer within {CONNECT_TIMEOUT_SECONDS:g} s") from None
        except (OSError, EOFError, ValueError, WebSocketException) as error:
            if isinstance(error, HomeAssistantError):
                raise
            raise DisconnectedError(_format_reason(error, token)) from None
        yield (client := Client(socket, token))
    finally:
        if client:
            client.reader.cancel()
            await asyncio.gather(client.reader, return_exceptions=True)
        if socket:
            await socket.close()


async def _authenticate(socket: ClientConnection, token: str) -> None:
    if _parse_message(await socket.recv(decode=False))["type"] != "auth_required":
        raise DisconnectedError("it sent a message that is not Home Assistant's")
    await socket.send(to_json({"type": "auth", "access_token": token}), text=True)
    if _parse_message(await socket.recv(decode=False))["type"] != "auth_ok":
        raise TokenRefusedError("it refuses the access token; create a new long-lived one")


def run_with_client(
    endpoint: HomeAssistantEndpoint, exchange: Callable[[Client], Awaitable[Result]]
) -> Result:
    """Connect, and return the result of `exchange`. For commands, which have no event loop."""

    async def run_exchange() -> Result:
        async with open_client(endpoint) as client:
            return await asyncio.wait_for(exchange(client), COMMAND_TIMEOUT_SECONDS)

    try:
        return asyncio.run(run_exchange())
    except (HomeAssistantError, TimeoutError) as error:
        reason = str(error) or f"no answer within {COMMAND_TIMEOUT_SECONDS:g} s"
        raise HomeAssistantError(f"Home Assistant at {endpoint.address}: {reason}") from None
