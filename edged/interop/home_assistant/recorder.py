"""Reads past states from Home Assistant's recorder."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from edged.interop.home_assistant.client import Client, Json, RequestFailedError
from edged.interop.home_assistant.states import EntityState, parse_state

RECOVERY_TIMEOUT_SECONDS = 8.0
# An entity that the recorder excludes never has a row, so the wait for further rows is short.
RECOVERY_IDLE_TIMEOUT_SECONDS = 2.0
MAX_RECOVERY_SECONDS = 24 * 3600.0
MAX_RECOVERED_COUNT = 1000  # for one entity; the latest are kept
TIME_TOLERANCE_SECONDS = 2e-6  # the API rounds a time to microseconds


class MissedStates(NamedTuple):
    states: list[EntityState]  # oldest first
    unrecorded_entities: list[str]  # they changed, but the recorder lacks the change


def format_unix_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat()


async def fetch_missed_states(
    client: Client, current: Collection[EntityState], since: float, has_attributes: bool
) -> MissedStates:
    """Return the states after `since` that led to `current`, and `current` itself.

    It uses `history/stream`, which makes the recorder commit. A plain query would lack the changes
    of the last 5 s.
    """
    rows: dict[str, list[EntityState]] = {state.entity: [] for state in current}
    awaited = {state.entity: state.updated_at - TIME_TOLERANCE_SECONDS for state in current}
    events: asyncio.Queue[Json] = asyncio.Queue()
    start = max(since, max(awaited.values()) - MAX_RECOVERY_SECONDS)
    subscription_id = None
    with suppress(RequestFailedError, TimeoutError):
        async with asyncio.timeout(RECOVERY_TIMEOUT_SECONDS):
            subscription_id = await client.subscribe(
                events.put_nowait,
                "history/stream",
                entity_ids=list(rows),
                start_time=format_unix_time(start),
                include_start_time_state=False,
                significant_changes_only=False,
                no_attributes=not has_attributes,
            )
            idle_timeout = None
            while awaited:
                event = await asyncio.wait_for(events.get(), idle_timeout)
                idle_timeout = RECOVERY_IDLE_TIMEOUT_SECONDS
                for state in parse_history(event["states"]):
                    rows[state.entity].append(state)
                    if state.updated_at >= awaited.get(state.entity, 0):
                        awaited.pop(state.entity, None)
    states = list(current)
    for latest in current:
        end = latest.updated_at - TIME_TOLERANCE_SECONDS
        earlier = [row for row in rows[latest.entity] if since < row.updated_at < end]
        states += earlier[-MAX_RECOVERED_COUNT:]
    if subscription_id is not None:
        await client.unsubscribe(subscription_id)
    return MissedStates(sorted(states, key=lambda state: state.updated_at), sorted(awaited))


def parse_history(rows_by_entity: Mapping[str, list[Json]]) -> list[EntityState]:
    return [parse_state(entity, row) for entity, rows in rows_by_entity.items() for row in rows]
