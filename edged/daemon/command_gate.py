"""Checks and removes a command's code, so that no engine, history, log or reply receives it.

The hash is computed on a thread, so alarms do not wait for it. One home's `arm` and `disarm`
commands run in the order of their arrival.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from edged.config.panel_code import verify_code
from edged.config.panel_modes import DISARMED
from edged.daemon.clock import Clock
from edged.daemon.home_runtime import HomeRuntime
from edged.engine import arming
from edged.engine.alert_text import Text
from edged.engine.events import Publications
from edged.errors import InputError
from edged.scheduling import TokenBucket, start_task

MAX_WRONG_CODE_COUNT = 5
# After that many, one attempt in this time. A refused attempt does not extend it.
CODE_RETRY_SECONDS = 30.0
WRONG_CODE_ADVISORY_INTERVAL_SECONDS = 3600.0

# Each has its own limit, so that a client of the broker cannot lock the control socket.
Origin = Literal["mqtt", "socket"]


class CommandGate:
    def __init__(
        self,
        clock: Clock,
        get_home: Callable[[str | None], HomeRuntime],
        execute_command: Callable[[str, Any], str],
        publish: Callable[[HomeRuntime, Publications, float], None],
    ) -> None:
        self._clock = clock
        self._get_home = get_home
        self._execute_command = execute_command
        self._publish = publish
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: defaultdict[str, set[asyncio.Task[None]]] = defaultdict(set)
        self._attempt_limiters: defaultdict[tuple[str, Origin], TokenBucket] = defaultdict(
            partial(TokenBucket, MAX_WRONG_CODE_COUNT, CODE_RETRY_SECONDS)
        )
        self._advisory_limiters: defaultdict[str, TokenBucket] = defaultdict(
            partial(TokenBucket, 1, WRONG_CODE_ADVISORY_INTERVAL_SECONDS)
        )

    def receive_message(self, home: HomeRuntime, payload: bytes, retained: bool) -> None:
        """Execute an MQTT command, and publish the reply."""
        try:
            command = home.engine.parse_command(payload, self._clock.now(), retained)
            if not arming.is_arming_command(command):
                reply = self._execute_command(home.name, _remove_code(command))
            elif self._tasks[home.name] or self._get_code_hash(home.name, command):
                task = start_task(self._execute_and_reply(home.name, command))
                self._tasks[home.name].add(task)
                task.add_done_callback(self._tasks[home.name].discard)
                return
            else:
                reply = self._execute_command(home.name, _build_verified_command(command))
        except InputError as error:
            self._reply(home, False, str(error))
        else:
            self._reply(home, True, reply)

    async def execute(self, name: str | None, command: Mapping[str, Any], origin: Origin) -> str:
        """Return the reply. Raises InputError if `command` is refused."""
        name = self._get_home(name).name
        if not arming.is_arming_command(command):
            return self._execute_command(name, _remove_code(command))
        async with self._locks[name]:
            if code_hash := self._get_code_hash(name, command):
                await self._check_code(name, arming.get_code(command), code_hash, origin)
            return self._execute_command(name, _build_verified_command(command))

    def _get_code_hash(self, name: str, command: arming.Command) -> str | None:
        return arming.get_required_code_hash(self._get_home(name).engine.state, command)

    async def _execute_and_reply(self, name: str, command: arming.Command) -> None:
        try:
            is_ok, detail = True, await self.execute(name, command, "mqtt")
        except InputError as error:
            is_ok, detail = False, str(error)
        with suppress(InputError):  # a reload may have removed the home
            self._reply(self._get_home(name), is_ok, detail)

    def _reply(self, home: HomeRuntime, is_ok: bool, detail: str) -> None:
        now = self._clock.now()
        self._publish(home, home.engine.publish_reply(is_ok, detail, now), now)

    async def _check_code(self, name: str, code: object, code_hash: str, origin: Origin) -> None:
        if not self._attempt_limiters[name, origin].try_acquire(self._clock.now()):
            self._report_wrong_codes(self._get_home(name), origin)
            raise InputError(f"too many wrong codes; try again in {CODE_RETRY_SECONDS:g} seconds")
        try:
            is_correct = await asyncio.to_thread(verify_code, code, code_hash)
        except (RuntimeError, ValueError, MemoryError) as error:
            raise InputError(f"the code could not be checked: {error}") from None
        if not is_correct:
            raise InputError(arming.WRONG_CODE_MESSAGE)
        del self._attempt_limiters[name, origin]

    def _report_wrong_codes(self, home: HomeRuntime, origin: Origin) -> None:
        if self._advisory_limiters[home.name].try_acquire(now := self._clock.now()):
            source = "over MQTT" if origin == "mqtt" else "on the command line or web console"
            text = Text(
                "Wrong codes at the alarm panel",
                f"{MAX_WRONG_CODE_COUNT} wrong codes were entered {source}. If that was not you, "
                "someone may be trying to disarm the home.",
            )
            self._publish(home, home.engine.publish_urgent_trouble(text, now), now)


def _remove_code(command: object) -> object:
    if not isinstance(command, Mapping):
        return command
    return {key: value for key, value in command.items() if key != "code"}


def _build_verified_command(command: arming.Command) -> arming.Command:
    """Keep only the mode, because any other key of `command` may hold the code."""
    mode = arming.parse_requested_mode(command)
    if mode == DISARMED:
        return {"action": "disarm", arming.VERIFIED_KEY: True}
    return {"action": "arm", "mode": mode.removeprefix("armed_"), arming.VERIFIED_KEY: True}
