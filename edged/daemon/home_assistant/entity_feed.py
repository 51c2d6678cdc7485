"""Delivers the changes of Home Assistant's entities to the homes, in order and once each.

Home Assistant queues nothing for a client. After a connection, the changes since the last one that
was delivered are read from its recorder and given to the engines as a backlog, with their times.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable

from edged.config.entities import CONNECTION_TOPIC, parse_entity_topic
from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.home_runtime import HomeRuntime
from edged.daemon.rate_limiter import TopicRateLimiter
from edged.interop.home_assistant.client import Client, Json
from edged.interop.home_assistant.recorder import fetch_missed_states
from edged.interop.home_assistant.states import (
    UNAVAILABLE,
    EntityState,
    apply_difference,
    parse_state,
)
from edged.storage.commit_policy import CommitPriority
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import RecordKey, WriteBatch

SNAPSHOT_TIMEOUT_SECONDS = 20.0
# Home Assistant's time of the last change that was delivered. It is committed with its effects.
CURSOR_KEY = RecordKey[float]("home_assistant/cursor")
ENTITIES_KEY = RecordKey[list[str]]("home_assistant/entities")  # those that the cursor covers


class EntityFeed:
    """`on_presence_change` is called when an entity appears or is removed."""

    def __init__(
        self,
        dispatcher: HomeDispatcher,
        rate_limiter: TopicRateLimiter,
        clock: Clock,
        commits: CommitScheduler,
        on_presence_change: Callable[[], None],
    ) -> None:
        self.states: dict[str, EntityState] = {}  # of the subscribed entities that exist
        self.subscribed_entities: set[str] = set()
        self.reader_names: set[str] = set()  # of the homes that read an entity
        self.message_count = 0
        self.received_until: float | None = None  # on the engines' timeline
        self._dispatcher = dispatcher
        self._rate_limiter = rate_limiter
        self._clock = clock
        self._commits = commits
        self._on_presence_change = on_presence_change
        self._topics: dict[str, dict[str, str | None]] = {}  # by entity: each topic's attribute
        self._readers: list[HomeRuntime] = []
        self._cursor = commits.get_record(CURSOR_KEY)
        # Each topic's last value, so that a change of another attribute is no message.
        self._delivered_values: dict[str, object] = {}
        self._buffered_states: list[EntityState] | None = None  # live ones, during a recovery
        commits.collectors.append(self._collect_cursor)

    def set_homes(self, homes: Iterable[HomeRuntime]) -> None:
        self._topics, readers = {}, {}
        for home in homes:
            for topic in home.engine.filters:
                if reference := parse_entity_topic(topic):
                    self._topics.setdefault(reference.entity, {})[topic] = reference.attribute
                    readers[home.name] = home
        self._readers, self.reader_names = list(readers.values()), set(readers)

    async def recover(self, client: Client, entities: Collection[str]) -> list[str]:
        """Subscribe on a new connection, and deliver what was missed.

        Return the entities whose changes the recorder lacks.
        """
        self.states, self.subscribed_entities, self._buffered_states = {}, set(), []
        self._delivered_values = {}
        snapshot, cursor = await self._subscribe(client, entities), self._cursor
        covered = set(self._commits.get_record(ENTITIES_KEY) or ()) & self._topics.keys()
        changed = {
            entity: state
            for entity, state in snapshot.items()
            if cursor is not None and state.updated_at > cursor and entity in covered
        }
        missed: list[EntityState] = []
        unrecorded: list[str] = []
        if cursor is not None and changed:
            has_attributes = any(any(self._topics[entity].values()) for entity in changed)
            missed, unrecorded = await fetch_missed_states(
                client, changed.values(), cursor, has_attributes
            )
        buffered, self._buffered_states = self._buffered_states, None
        self._deliver_backlog(snapshot, self._topics.keys() - changed.keys(), missed)
        for state in buffered:
            self._deliver_change(state)
        self._store_covered_entities()
        return unrecorded

    async def refresh(self, client: Client, entities: Collection[str]) -> None:
        """After a reload: subscribe to new `entities`, and give new homes the current states."""
        await self._subscribe(client, set(entities) - self.subscribed_entities)
        self._deliver_backlog(self.states, self._topics, ())
        self._store_covered_entities()

    def report_disconnection(self) -> None:
        self.subscribed_entities = set()
        self._dispatcher.dispatch_message(CONNECTION_TOPIC, b"offline", False)

    def repeat_state(self, entity: str) -> None:
        """Deliver the current state again, which Home Assistant never does."""
        if state := self.states.get(entity):
            for topic, attribute in self._topics.get(entity, {}).items():
                self._dispatcher.dispatch_message(topic, state.encode_payload(attribute), False)

    def _collect_cursor(self, _batch: WriteBatch) -> None:
        self._commits.set_record(CURSOR_KEY, self._cursor)

    def _store_covered_entities(self) -> None:
        """Call once every state in `states` has been delivered."""
        times = (state.updated_at for state in self.states.values())
        self._cursor = max(times, default=self._cursor)
        entities = sorted(self.subscribed_entities & self._topics.keys())
        is_changed = self._commits.set_record(ENTITIES_KEY, entities)
        if self._commits.set_record(CURSOR_KEY, self._cursor) or is_changed:
            self._commits.request_commit(CommitPriority.ROUTINE)

    async def _subscribe(self, client: Client, entities: Collection[str]) -> dict[str, EntityState]:
        """Return the states at the time of the subscription."""
        if not entities:  # an empty list would subscribe to every entity
            return {}
        snapshot: asyncio.Future[dict[str, EntityState]] = asyncio.Future()

        def handle_event(event: Json) -> None:
            if snapshot.done():
                self._handle_changes(event)
            else:
                states = {e: parse_state(e, state) for e, state in event.get("a", {}).items()}
                self.states |= states
                snapshot.set_result(states)

        async with asyncio.timeout(SNAPSHOT_TIMEOUT_SECONDS):
            await client.subscribe(handle_event, "subscribe_entities", entity_ids=sorted(entities))
            await snapshot
        self.subscribed_entities.update(entities)
        return snapshot.result()

    def _handle_changes(self, event: Json) -> None:
        states = self.states
        changes = [parse_state(entity, state) for entity, state in event.get("a", {}).items()]
        for entity, difference in event.get("c", {}).items():
            changes.append(apply_difference(states[entity], difference))
        states.update((state.entity, state) for state in changes)
        for entity in event.get("r", ()):
            if old := states.pop(entity, None):
                changes.append(EntityState(entity, UNAVAILABLE, {}, self._cursor or old.updated_at))
        for state in changes:
            if self._buffered_states is None:
                self._deliver_change(state)
            else:
                self._buffered_states.append(state)
        if "c" not in event:
            self._on_presence_change()

    def _deliver_change(self, state: EntityState, *, is_backlog: bool = False) -> None:
        self._cursor = state.updated_at
        for topic, attribute in self._topics.get(state.entity, {}).items():
            value = state.get_value(attribute)
            if topic not in self._delivered_values or self._delivered_values[topic] != value:
                self._delivered_values[topic] = value
                self.message_count += 1
                payload = state.encode_payload(attribute)
                self._rate_limiter.receive(topic, payload, False, is_backlog=is_backlog)

    def _deliver_backlog(
        self,
        snapshot: dict[str, EntityState],
        unchanged_entities: Iterable[str],
        missed: Collection[EntityState],
    ) -> None:
        """A home that is paused already has another backlog, whose source resumes it."""
        now, since = self._dispatcher.check_for_stall(), self.received_until
        if since is None:
            times = (state.updated_at - self._clock.wall_offset for state in missed)
            since = min([now, *times])
        running = [home for home in self._readers if not home.engine.paused]
        for home in self._readers:
            home.pause(now, since)
        self._dispatcher.dispatch_message(CONNECTION_TOPIC, b"online", True)
        for entity in unchanged_entities:
            state = snapshot.get(entity) or EntityState(entity, UNAVAILABLE, {}, 0.0)
            for topic, attribute in self._topics[entity].items():
                self._delivered_values[topic] = state.get_value(attribute)
                # With a time, a reset of Home Assistant's clock would make the engine drop it.
                payload = state.encode_payload(attribute, has_time=False)
                self._dispatcher.dispatch_message(topic, payload, True)
        for state in missed:
            self._deliver_change(state, is_backlog=True)
        for home in running:
            self._dispatcher.resume_home(home)
        self.received_until = now
