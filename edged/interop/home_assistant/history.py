"""Reads a home's history from Home Assistant's recorder, as messages for `learn` and `score`."""

import logging
import time
from collections.abc import Iterator
from functools import partial

from edged.config.entities import EntityReference
from edged.config.schema import DEVICE_SIGNALS, Home, Signal
from edged.config.values import DAY
from edged.engine.messages import Message
from edged.engine.wording import format_list
from edged.errors import InputError
from edged.interop.ha_history import NameMatcher
from edged.interop.home_assistant.client import Client, run_with_client
from edged.interop.home_assistant.endpoint import HomeAssistantEndpoint
from edged.interop.home_assistant.recorder import format_unix_time, parse_history
from edged.interop.home_assistant.states import EntityState

# Only these are matched to MQTT sensors by name, because a light often shares a sensor's name.
_MATCHED_DOMAINS = ("binary_sensor.", "sensor.", "alarm_control_panel.")


def read_recorder_history(
    endpoint: HomeAssistantEndpoint, home: Home, seconds: float
) -> Iterator[Message]:
    """Yield the messages of the last `seconds`. A day is requested at a time, to bound memory."""
    attributes = _find_attributes(home)
    states = run_with_client(endpoint, lambda client: client.request("get_states"))
    known = [s["entity_id"] for s in states if s["entity_id"].startswith(_MATCHED_DOMAINS)]
    matcher = NameMatcher(home, known)
    entities = sorted(attributes.keys() | matcher.matched_entities)
    has_attributes = any(any(names) for names in attributes.values())
    last_payloads: dict[str, bytes] = {}
    end = time.time()
    start = end - seconds
    while entities and start < end:
        fetch = partial(_fetch_day, entities, start, not last_payloads, has_attributes)
        for state in run_with_client(endpoint, fetch):
            messages = matcher.encode_state(state.entity, state.state)
            for attribute in attributes.get(state.entity, ()):
                topic = EntityReference(state.entity, attribute).topic
                messages.append((topic, state.encode_payload(attribute, has_time=False)))
            for topic, payload in messages:
                key = f"{state.entity} {topic}"
                if payload != (previous := last_payloads.get(key)):
                    last_payloads[key] = payload
                    # An entity's first row is a state that it already had, not an event.
                    yield Message(state.updated_at, topic, payload, previous is None)
        start += DAY
    if not last_payloads:
        raise InputError(
            f"the recorder at {endpoint.address} has no history of this home's sensors"
        )
    recorded = {key.partition(" ")[0] for key in last_payloads}
    if absent := [*sorted(attributes.keys() - recorded), *matcher.unmatched_names]:
        logging.getLogger(__name__).warning(
            "the recorder has no history of %s", format_list(absent)
        )


def _find_attributes(home: Home) -> dict[str, list[str | None]]:
    """Return what `home` reads of each entity. None stands for the state."""
    signals: list[Signal | None] = [*home.context.values(), *home.sensors.values()]
    signals += [
        getattr(sensor, name) for sensor in home.sensors.values() for name in DEVICE_SIGNALS
    ]
    attributes: dict[str, list[str | None]] = {}
    for signal in signals:
        if signal and signal.entity:
            attributes.setdefault(signal.entity, []).append(signal.attribute)
    return attributes


async def _fetch_day(
    entities: list[str], start: float, is_first: bool, has_attributes: bool, client: Client
) -> list[EntityState]:
    rows = await client.request(
        "history/history_during_period",
        entity_ids=entities,
        start_time=format_unix_time(start),
        end_time=format_unix_time(start + DAY),
        include_start_time_state=is_first,
        significant_changes_only=False,
        no_attributes=not has_attributes,
    )
    return sorted(parse_history(rows), key=lambda state: state.updated_at)
