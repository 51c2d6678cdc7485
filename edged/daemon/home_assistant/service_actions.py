"""Calls the services of actions, at least once each, across disconnections and restarts."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypedDict

from pydantic_core import from_json

from edged.config.schema import Action
from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.home_assistant.entity_feed import EntityFeed
from edged.engine.response_events import ActionRequested
from edged.interop.home_assistant.client import Client, DisconnectedError, RequestFailedError
from edged.interop.home_assistant.states import UNAVAILABLE
from edged.scheduling import start_task
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import RecordKey

MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 30.0
# After this, a call that has not succeeded is dropped, unless its alert is still open.
MIN_CALL_LIFETIME_SECONDS = 3600.0


class PendingCall(TypedDict):
    home: str
    action: str
    alert: str
    is_closing: bool
    created_at: float  # on the engines' timeline


CALLS_KEY = RecordKey[dict[str, PendingCall]]("home_assistant/calls")  # by HOME/ACTION


class ServiceActions:
    """An action's later call replaces its pending one. `on_change` follows `failures`."""

    def __init__(
        self,
        dispatcher: HomeDispatcher,
        feed: EntityFeed,
        clock: Clock,
        commits: CommitScheduler,
        on_change: Callable[[], None],
    ) -> None:
        self.failures: dict[tuple[str, str], str] = {}  # the reason, by home and action
        self._dispatcher = dispatcher
        self._feed = feed
        self._clock = clock
        self._commits = commits
        self._on_change = on_change
        self._calls = dict(commits.get_record(CALLS_KEY) or {})
        self._client: Client | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def add_call(self, home: str, event: ActionRequested) -> None:
        self._calls[key := f"{home}/{event.action}"] = PendingCall(
            home=home,
            action=event.action,
            alert=event.alert,
            is_closing=event.is_closing,
            created_at=self._clock.now(),
        )
        self._store_calls()
        self._start_call(key)

    def set_client(self, client: Client | None) -> None:
        self._client = client
        for key in self._calls:
            self._start_call(key)

    def _start_call(self, key: str) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()
        if self._client:
            self._tasks[key] = start_task(self._run_call(self._client, key))

    async def _run_call(self, client: Client, key: str) -> None:
        call, retry_seconds = self._calls[key], MIN_RETRY_SECONDS
        set_failure = partial(self._set_failure, (call["home"], call["action"]))
        while action := self._find_due_action(call):
            try:
                await self._call_service(client, action, call["is_closing"])
                break
            except DisconnectedError:
                return
            except RequestFailedError as error:
                set_failure(str(error))
            await asyncio.sleep(retry_seconds)
            retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS)
        del self._calls[key], self._tasks[key]
        self._store_calls()
        set_failure(None)
        if action and action.verify and action.verify.entity and not call["is_closing"]:
            self._feed.repeat_state(action.verify.entity)  # a valve may have been closed already

    def _find_due_action(self, call: PendingCall) -> Action | None:
        """Return None if the action no longer exists, or if `call` is too old to make."""
        home = self._dispatcher.homes.get(call["home"])
        action = home.file.home.actions.get(call["action"]) if home else None
        if not (home and action and action.service) or (call["is_closing"] and not action.on_close):
            return None
        now = self._clock.now()
        if now - call["created_at"] < MIN_CALL_LIFETIME_SECONDS:
            return action
        alert = home.engine.get_status(now)["alerts"].get(call["alert"])
        return action if alert and alert["incident"] else None

    async def _call_service(self, client: Client, action: Action, is_closing: bool) -> None:
        """Home Assistant reports success for a target that is unknown or unavailable."""
        states = self._feed.states
        absent = [e for e in action.entity if e not in states or states[e].state == UNAVAILABLE]
        if not absent or len(absent) < len(action.entity):
            service = action.on_close if is_closing else action.service
            data = {} if is_closing else from_json(action.payload or "{}")
            assert service
            await client.call_service(service, action.entity, data)
        if absent:
            raise RequestFailedError(f"{', '.join(absent)} is unknown or unavailable")

    def _set_failure(self, key: tuple[str, str], reason: str | None) -> None:
        if self.failures.get(key) != reason:
            self.failures.pop(key, None)
            self.failures.update({key: reason} if reason else {})
            self._on_change()

    def _store_calls(self) -> None:
        self._commits.set_record(CALLS_KEY, dict(self._calls) or None)
        self._commits.request_commit()
