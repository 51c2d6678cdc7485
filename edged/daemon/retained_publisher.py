"""Publishes every home's retained states, health and discovery, and then `online`.

This is repeated on each connection, because the broker may have lost them, and proceeds one home at
a time. The published topics are stored, so that those a home no longer has can be cleared.
"""

import asyncio
from typing import Any

import structlog
from pydantic_core import to_json

from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.settings import Settings
from edged.interop.ha_discovery import build_discovery_messages, build_removal_messages
from edged.mqtt.outbox import Outbox
from edged.scheduling import start_task
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import PublishedRecord, get_published_key

log = structlog.get_logger()


class RetainedPublisher:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        dispatcher: HomeDispatcher,
        outbox: Outbox,
        commits: CommitScheduler,
    ) -> None:
        self.is_online = False
        self._settings = settings
        self._clock = clock
        self._dispatcher = dispatcher
        self._outbox = outbox
        self._commits = commits
        self._task: asyncio.Task[None] | None = None
        self._changed_homes: dict[str, None] = {}  # until the broker has confirmed them
        self._queued_homes: dict[str, None] = {}

    def mark_changed(self, name: str) -> None:
        """The home `name` was added, replaced or removed."""
        self._changed_homes[name] = self._queued_homes[name] = None

    def start(self) -> None:
        if not self._task or self._task.done():
            self._task = start_task(self._publish_queued_homes())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self.is_online = None, False

    async def _publish_queued_homes(self) -> None:
        if not self.is_online:
            self._queued_homes = dict.fromkeys([*self._dispatcher.homes, *self._changed_homes])
        unconfirmed: dict[str, PublishedRecord | None] = {}
        while self._queued_homes or not self.is_online:
            while self._queued_homes:
                await self._outbox.wait_for_capacity()
                name = next(iter(self._queued_homes))
                del self._queued_homes[name]
                with self._dispatcher.isolate_exceptions(name):
                    stored = self._commits.get_record(get_published_key(name))
                    unconfirmed[name] = self._publish_home(name, unconfirmed.get(name) or stored)
                await asyncio.sleep(0)
            if not self.is_online:
                await self._outbox.wait_for_capacity()
                self._outbox.publish(self._settings.status_topic, b"online", retain=True)
                await asyncio.sleep(0)  # the session writes it before it is logged
                self.is_online = True
                log.info("online", homes=len(self._dispatcher.homes), prefix=self._settings.prefix)
            await self._outbox.wait_until_delivered()
        for name, record in unconfirmed.items():
            self._changed_homes.pop(name, None)
            if self._commits.set_record(get_published_key(name), record):
                self._commits.request_commit()

    def _publish_home(self, name: str, previous: PublishedRecord | None) -> PublishedRecord | None:
        previous = previous or PublishedRecord(topics=[], discovery={})
        retained: dict[str, Any] = {}
        discovery: dict[str, Any] = {}
        topics: dict[str, None] = {}
        if home := self._dispatcher.homes.get(name):
            publications = home.engine.get_retained(self._clock.now())
            retained = {publication.topic: publication.payload for publication in publications}
            # An alert's `latest` topic is retained only from its first incident on.
            latest = (f"{self._settings.prefix}/{name}/latest/{a}" for a in home.file.home.alerts)
            topics = dict.fromkeys([*retained, *latest])
            if discovery_prefix := self._settings.discovery_prefix:
                prefix = self._settings.prefix
                discovery = dict(build_discovery_messages(home.file.home, prefix, discovery_prefix))
        previous_discovery = {
            topic: {"components": {key: {"platform": value} for key, value in platforms.items()}}
            for topic, platforms in previous["discovery"].items()
        }
        for topic, payload in (
            *build_removal_messages(previous_discovery, discovery),
            *discovery.items(),
            *((topic, None) for topic in previous["topics"] if topic not in topics),
            *retained.items(),
        ):
            self._outbox.publish(topic, b"" if payload is None else to_json(payload), retain=True)
        platforms_by_topic = {
            topic: {key: entity["platform"] for key, entity in config["components"].items()}
            for topic, config in discovery.items()
        }
        return PublishedRecord(topics=[*topics], discovery=platforms_by_topic) if home else None
