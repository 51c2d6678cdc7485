"""Keeps the connection to Home Assistant, and wires the feed, actions and recipients to it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from edged.config.schema import Recipient
from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.home_assistant import diagnostics
from edged.daemon.home_assistant.diagnostics import Diagnosis, Requirements
from edged.daemon.home_assistant.entity_feed import EntityFeed
from edged.daemon.home_assistant.service_actions import ServiceActions
from edged.daemon.rate_limiter import TopicRateLimiter
from edged.daemon.source_usage import reads_mqtt_topics, uses_home_assistant
from edged.engine.home_state import Problem
from edged.errors import InputError
from edged.interop.home_assistant.client import (
    Client,
    Json,
    RequestFailedError,
    TokenRefusedError,
    open_client,
)
from edged.interop.home_assistant.endpoint import HomeAssistantEndpoint
from edged.notify.notification import RecipientKey
from edged.notify.service_transport import BUTTON_EVENT, ServiceTransport, parse_button_event
from edged.problems import ProblemKind, ProblemRegistry
from edged.scheduling import Timer, start_task
from edged.storage.commit_scheduler import CommitScheduler

if TYPE_CHECKING:
    from edged.daemon.notification_service import NotificationService

PING_INTERVAL_SECONDS, PING_TIMEOUT_SECONDS = 5.0, 10.0
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.1, 2.0
# Home Assistant may ban an address after failed logins, so a refused token is rarely sent again.
REFUSED_RETRY_SECONDS = 900.0
SERVICE_CHECK_INTERVAL_SECONDS = 3600.0
MISSING_SERVICE_CHECK_INTERVAL_SECONDS = 30.0
MAX_STARTUP_HOLD_SECONDS = 5.0
GAP_TROUBLE_SECONDS = 3600.0
CONNECTION_PROBLEMS: dict[ProblemKind, str] = {
    "home_assistant_unreachable": "Home Assistant is unreachable",
    "home_assistant_token_refused": "Home Assistant refuses the token",
}

log = structlog.get_logger()


class HomeAssistantIntegration:
    """`on_release` is called when homes no longer wait for it, so that they can be resumed."""

    def __init__(
        self,
        endpoint: HomeAssistantEndpoint | None,
        dispatcher: HomeDispatcher,
        rate_limiter: TopicRateLimiter,
        clock: Clock,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        on_release: Callable[[], None],
    ) -> None:
        self.label = f"Home Assistant at {endpoint.address}" if endpoint else "Home Assistant"
        self._endpoint = endpoint
        self._dispatcher = dispatcher
        self._clock = clock
        self._problems = problems
        self._on_release = on_release
        self._reporter = diagnostics.DiagnosisReporter(dispatcher, problems)
        self._diagnosis_timer = Timer(self._update_diagnoses)
        self.feed = EntityFeed(dispatcher, rate_limiter, clock, commits, self._request_diagnosis)
        self.actions = ServiceActions(
            dispatcher, self.feed, clock, commits, self._request_diagnosis
        )
        self._notifications: NotificationService | None = None
        self._transport: ServiceTransport | None = None
        self._client: Client | None = None  # once the backlog has been delivered
        self._task: asyncio.Task[None] | None = None
        self._hold_timer = Timer(self._release_homes)
        self._is_reloaded = asyncio.Event()
        self._requirements: dict[str, Requirements] = {}  # by home
        self._failure: tuple[ProblemKind, str] | None = None
        self._services: set[str] | None = None  # None until Home Assistant has finished starting
        self._requirement_diagnoses: list[Diagnosis] = []
        self._gap_ends: dict[str, float] = {}  # by entity
        self._has_buttons = False

    @property
    def is_online(self) -> bool:
        return self._client is not None or not self._requirements

    def apply_homes(self) -> None:
        """Call after every load of the home files."""
        homes = list(filter(uses_home_assistant, self._dispatcher.homes.values()))
        self._requirements = {home.name: diagnostics.find_requirements(home) for home in homes}
        self.feed.set_homes(homes)
        self._is_reloaded.set()
        if not self._endpoint:
            detail = "a home uses Home Assistant; set --home-assistant and its token file"
            self._set_failure(("home_assistant_unreachable", detail))
        elif not self._task:
            self._task = start_task(self._stay_connected(self._endpoint))
            # A disarm in the backlog must be read before a restored timer raises an alert.
            self._dispatcher.held_homes = self.feed.reader_names
            self._hold_timer.schedule_after(MAX_STARTUP_HOLD_SECONDS)
        elif self._failure:
            self._set_failure(self._failure)

    def attach_notifications(self, notifications: "NotificationService") -> None:
        if not self._transport:
            self._notifications = notifications
            notifications.service_transport = self._transport = ServiceTransport(
                notifications.signer, self._clock.now, self._get_recipient
            )
            self._transport.client = self._client

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    def _get_recipient(self, key: RecipientKey) -> Recipient:
        return self._dispatcher.homes[key.home].file.home.recipients[key.name]

    def _list_entities(self) -> set[str]:
        return {entity for required in self._requirements.values() for entity in required.entities}

    async def _stay_connected(self, endpoint: HomeAssistantEndpoint) -> None:
        retry_seconds, loop = MIN_RETRY_SECONDS, asyncio.get_running_loop()
        while True:
            started_at, token = loop.time(), _try_read_token(endpoint)
            kind: ProblemKind = "home_assistant_unreachable"
            try:
                async with open_client(endpoint) as client:
                    await self._run_connection(client)
                reason = "the connection was closed"
            except TokenRefusedError as error:
                kind, reason = "home_assistant_token_refused", str(error)
            except (InputError, TimeoutError) as error:
                reason = str(error) or "it has stopped answering"
            except Exception as error:  # it must not stop the homes that use MQTT
                reason = f"a message could not be handled ({type(error).__name__})"
            finally:
                self._set_client(None)
            self._set_failure((kind, f"{self.label}: {reason}"))
            if loop.time() - started_at > PING_INTERVAL_SECONDS:
                retry_seconds = MIN_RETRY_SECONDS
            await asyncio.sleep(retry_seconds)
            retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS)
            while kind == "home_assistant_token_refused" and _try_read_token(endpoint) == token:
                if loop.time() - started_at > REFUSED_RETRY_SECONDS:
                    break
                await asyncio.sleep(MAX_RETRY_SECONDS)

    async def _run_connection(self, client: Client) -> None:
        """Return or raise once the connection is lost."""
        tasks = [
            client.reader,
            asyncio.create_task(self._follow_homes(client)),
            asyncio.create_task(self._send_pings(client)),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            next(task for task in tasks if task in done).result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _send_pings(self, client: Client) -> None:
        while True:
            await asyncio.sleep(PING_INTERVAL_SECONDS)
            sent_at, is_recovered = self._clock.now(), self._client is client
            await asyncio.wait_for(client.request("ping"), PING_TIMEOUT_SECONDS)
            if is_recovered:
                self.feed.received_until = sent_at
            self._request_diagnosis()

    async def _follow_homes(self, client: Client) -> None:
        self._is_reloaded.clear()
        self._services, self._has_buttons = None, False
        is_running = await _check_is_running(client)
        unrecorded = await self.feed.recover(client, self._list_entities())
        if is_running:  # while it starts, every entity is new and the recorder is not ready
            self._gap_ends |= dict.fromkeys(unrecorded, self._clock.now() + GAP_TROUBLE_SECONDS)
        await self._subscribe_to_buttons(client)
        self._set_failure(None)
        self._set_client(client)
        log.info("home_assistant_online", entities=len(self.feed.states))
        while True:
            with suppress(TimeoutError):
                interval = await self._check_services(client)
                await asyncio.wait_for(self._is_reloaded.wait(), interval)
            if self._is_reloaded.is_set():
                self._is_reloaded.clear()
                await self.feed.refresh(client, self._list_entities())
                await self._subscribe_to_buttons(client)

    async def _subscribe_to_buttons(self, client: Client) -> None:
        """Only an administrator's token may, so a notification otherwise has no buttons."""
        if self._transport and not self._has_buttons:
            with suppress(RequestFailedError):
                await client.subscribe(
                    self._handle_button_event, "subscribe_events", event_type=BUTTON_EVENT
                )
                self._has_buttons = True
            self._transport.has_buttons = self._has_buttons

    def _handle_button_event(self, event: Json) -> None:
        if self._notifications and (reply := parse_button_event(event)):
            self._notifications.handle_reply(*reply)

    async def _check_services(self, client: Client) -> float:
        """Return the seconds until the next check. Entities appear while Home Assistant starts."""
        if not await _check_is_running(client):
            return PING_INTERVAL_SECONDS
        required = {name for each in self._requirements.values() for name in each.services}
        listing = await client.request("get_services") if required else {}
        self._services = {f"{domain}.{name}" for domain in listing for name in listing[domain]}
        self._request_diagnosis()
        if required <= self._services:
            return SERVICE_CHECK_INTERVAL_SECONDS
        return MISSING_SERVICE_CHECK_INTERVAL_SECONDS

    def _set_client(self, client: Client | None) -> None:
        self._client = client
        self.actions.set_client(client)
        if self._transport and self._notifications:
            self._transport.client = client
            if client:
                self._notifications.retry_service_recipients()

    def _set_failure(self, failure: tuple[ProblemKind, str] | None) -> None:
        self._failure = failure
        for kind in CONNECTION_PROBLEMS:
            if failure and failure[0] == kind and self._requirements:
                self._problems.report(*failure)
            else:
                self._problems.clear(kind)
        if failure:
            self.feed.report_disconnection()
        self._update_diagnoses()
        self._release_homes()

    def _release_homes(self) -> None:
        self._hold_timer.cancel()
        self._dispatcher.held_homes = ()
        self._on_release()

    def _request_diagnosis(self) -> None:
        self._diagnosis_timer.schedule_at(0)

    def _update_diagnoses(self) -> None:
        states, services = self.feed.states, self._services
        if self._client and services is not None:  # otherwise the last findings stand
            self._requirement_diagnoses = [
                diagnosis
                for home, required in self._requirements.items()
                if required.entities <= self.feed.subscribed_entities
                for diagnosis in diagnostics.diagnose_requirements(home, required, states, services)
            ]
        self._reporter.replace_diagnoses([*self._requirement_diagnoses, *self._diagnose_events()])

    def _diagnose_events(self) -> Iterator[Diagnosis]:
        homes, now = self._dispatcher.homes, self._clock.now()
        self._gap_ends = {entity: end for entity, end in self._gap_ends.items() if end > now}
        for name, required in self._requirements.items():
            if self._failure:
                kind, detail = self._failure
                is_blinding = name in self.feed.reader_names and not reads_mqtt_topics(homes[name])
                message = f"{detail[0].upper()}{detail[1:]}."
                problem = Problem(CONNECTION_PROBLEMS[kind], message, is_blinding, is_urgent=True)
                yield Diagnosis(name, "connection", problem)
            if entities := required.entities & self._gap_ends.keys():
                yield diagnostics.diagnose_gap(name, entities)
        for (name, action), reason in self.actions.failures.items():
            if name in homes:
                yield diagnostics.diagnose_failed_call(homes[name], action, reason)


async def _check_is_running(client: Client) -> bool:
    return bool((await client.request("get_config")).get("state") == "RUNNING")


def _try_read_token(endpoint: HomeAssistantEndpoint) -> str | None:
    with suppress(InputError):
        return endpoint.read_token()
    return None
