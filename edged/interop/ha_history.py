"""Converts Home Assistant's history export, `entity_id,state,last_changed`, into MQTT messages.

A row has a state but no topic. Each entity is therefore matched to a sensor or context, and each
state is encoded as a payload that this source decodes to the same state.
"""

import logging
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic_core import from_json, to_json

from edged.config.entities import STATE_FIELD
from edged.config.fields import compile_expression
from edged.config.schema import Home, Source
from edged.config.values import OFF, ON, normalize_text
from edged.engine.decoder import DecodeError, Decoder, NonValue, Payload
from edged.engine.messages import Message
from edged.errors import InputError
from edged.interop.spreadsheet import TimeReader, read_columns
from edged.interop.text import replace_unprintable

COLUMNS = ("entity_id", "state", "last_changed")
MAX_LISTED_ENTITY_COUNT = 20
_PANEL_DOMAIN = "alarm_control_panel"
_NON_VALUES = ("unavailable", "unknown", "")
# By payload field: the entity ID suffixes that Home Assistant uses instead of the field name.
_ENTITY_SUFFIXES = {
    "contact": ("door", "window"),
    "water_leak": ("moisture",),
    "occupancy": ("motion",),
}


@dataclass
class _Target:
    """A sensor or context, with the message index of each state that has been encoded."""

    name: str
    source: Source
    topic: str
    entity: str | None = None
    message_indices: dict[str, int] = field(default_factory=dict)


class NameMatcher:
    """Matches `entities` to the MQTT sensors and contexts of `home` by their names."""

    def __init__(self, home: Home, entities: Sequence[str]) -> None:
        index = {
            key: [target for target in targets if not target.source.entity]
            for key, targets in _index_targets(home).items()
        }
        if sum(entity.startswith(f"{_PANEL_DOMAIN}.") for entity in entities) > 1:
            index.pop(_PANEL_DOMAIN, None)
        self._targets = {e: targets for e in entities if (targets := _bind_entity(e, index))}
        self.matched_entities = set(self._targets)
        self.unmatched_names = sorted({t.name for ts in index.values() for t in ts if not t.entity})

    def encode_state(self, entity: str, state: str) -> list[tuple[str, bytes]]:
        """Return the topic and the payload of each message that stands for `state`."""
        return [(t.topic, _encode_state(t, state)) for t in self._targets.get(entity, ())]


def read_ha_history(path: Path, home: Home | None) -> Iterator[Message]:
    if home is None:
        raise InputError(f"{path}: Home Assistant's CSV has no topics, so a home file is required")

    def read_time_cells() -> Iterator[str]:
        return (cells[2] for _, cells in read_columns(path, COLUMNS))

    time_reader = TimeReader(ZoneInfo(home.timezone) if home.timezone else None, read_time_cells)
    targets_by_key = _index_targets(home)
    if _PANEL_DOMAIN in targets_by_key:
        entities = {cells[0].casefold() for _, cells in read_columns(path, COLUMNS)}
        if sum(entity.startswith(f"{_PANEL_DOMAIN}.") for entity in entities) > 1:
            del targets_by_key[_PANEL_DOMAIN]  # only a name can select one of several panels
    targets_by_entity: dict[str, list[_Target]] = {}
    distinct_messages: list[tuple[str, bytes]] = []
    times, message_indices = array("d"), array("i")
    for line_number, (entity, state, timestamp) in read_columns(path, COLUMNS):
        try:
            if entity not in targets_by_entity:
                targets_by_entity[entity] = _bind_entity(entity, targets_by_key)
            for target in targets_by_entity[entity]:
                if state not in target.message_indices:
                    target.message_indices[state] = len(distinct_messages)
                    distinct_messages.append((target.topic, _encode_state(target, state)))
                times.append(time_reader.read(timestamp))
                message_indices.append(target.message_indices[state])
        except InputError as error:
            raise InputError(f"{path}:{line_number}: {error}") from None
    if targets_by_entity and not times:
        examples = ", ".join(list(targets_by_entity)[:5])
        raise InputError(
            f"{path}: none of its entities ({examples}) is in the home; "
            "name each sensor after its entity ID, without the domain"
        )
    _warn_of_unmatched(path, targets_by_entity, targets_by_key)
    order = np.argsort(times, kind="stable")
    for index in order:
        topic, payload = distinct_messages[message_indices[index]]
        # The earliest rows are the entities' initial states, so they are marked as retained.
        yield Message(times[index], topic, payload, times[index] == times[order[0]])


def _warn_of_unmatched(
    path: Path,
    targets_by_entity: dict[str, list[_Target]],
    targets_by_key: dict[str, list[_Target]],
) -> None:
    """Name what was not matched, because a missing panel or sensor looks like a quiet history."""
    entities = [entity for entity, targets in targets_by_entity.items() if not targets]
    entities.sort(key=lambda entity: not entity.startswith(_PANEL_DOMAIN))
    sources = {t.name: None for targets in targets_by_key.values() for t in targets if not t.entity}
    for names, problem in (
        (entities, "skipped these entities, which match nothing in the home"),
        (list(sources), "no entity matches these sensors and contexts"),
    ):
        if names:
            listed = replace_unprintable(", ".join(names[:MAX_LISTED_ENTITY_COUNT]))
            excess = len(names) - MAX_LISTED_ENTITY_COUNT
            suffix = f" and {excess:,} more" if excess > 0 else ""
            logging.getLogger(__name__).warning("%s: %s: %s%s", path, problem, listed, suffix)


def _slugify(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _index_targets(home: Home) -> dict[str, list[_Target]]:
    """Index the sources by each entity ID, with or without its domain, that could match them."""
    targets_by_key: dict[str, list[_Target]] = {}
    for name, source in (*home.context.items(), *home.sensors.items()):
        if not source.topic or source.attribute:  # a row has no attributes
            continue
        target = _Target(name, source, re.sub(r"[+#]", "any", source.topic[0]))
        if source.entity:
            targets_by_key.setdefault(source.entity, []).append(target)
            continue
        levels, keys = source.topic[0].split("/"), _get_field_path(source) or []
        names = [_slugify(name)]
        if len(levels) > 2 and levels[-1] == "state":  # as MQTT Statestream publishes it
            names.append(f"{levels[-3]}.{levels[-2]}".casefold())
        if name in home.context:  # alarmo/state, or alarmo/AREA/state
            names += [f"{_PANEL_DOMAIN}.{_slugify(level)}" for level in levels[-2:-1]]
        if name == home.panel:
            names.append(_PANEL_DOMAIN)
        if keys:
            suffixes = (keys[-1], *_ENTITY_SUFFIXES.get(keys[-1], ()))
            names += [
                _slugify(f"{prefix} {suffix}")
                for prefix in (name, levels[-1])
                for suffix in suffixes
            ]
        for key in dict.fromkeys(names):
            targets_by_key.setdefault(key, []).append(target)
    return targets_by_key


def _bind_entity(entity: str, targets_by_key: dict[str, list[_Target]]) -> list[_Target]:
    entity_id = entity.casefold()
    targets = targets_by_key.get(entity_id) or targets_by_key.get(entity_id.rpartition(".")[2], [])
    if not targets and entity_id.startswith(f"{_PANEL_DOMAIN}."):
        targets = targets_by_key.get(_PANEL_DOMAIN, [])
    for target in targets:
        if target.entity not in (None, entity_id):
            raise InputError(
                f"both {target.entity} and {entity} match {target.name}; export only one"
            )
        target.entity = entity_id
    return targets


def _get_field_path(source: Source) -> list[str] | None:
    """Return the keys of a dotted-path `field`, or of the last operand of || or &&, else None."""
    if source.field is None:
        return []
    tree: Any = compile_expression(source.field).parsed
    while tree["type"] in ("or_expression", "and_expression"):
        tree = tree["children"][-1]
    steps = tree["children"] if tree["type"] == "subexpression" else [tree]
    is_dotted_path = all(step["type"] == "field" for step in steps)
    return [step["value"] for step in steps] if is_dotted_path else None


def _encode_state(target: _Target, state: str) -> bytes:
    source, text = target.source, normalize_text(state)
    if source.entity:
        return to_json({STATE_FIELD: text.replace(",", ".") if source.is_numeric else state})
    if text in _NON_VALUES:
        return text.encode()
    expected_state = text if text in (ON, OFF) and target.topic.split("/")[-1] != "state" else None
    if source.is_numeric:
        text = text.replace(",", ".")
    decoder = Decoder(source)
    for value in _list_candidate_values(source, text):
        payload = _build_payload(source, value)
        try:
            extracted = decoder.extract(Payload(payload))
            if isinstance(extracted, NonValue):
                continue
            if expected_state in (None, decoder.classify(extracted)):
                return payload
        except DecodeError:
            continue
    raise InputError(
        f"cannot encode state '{state[:40]}' as a message for {target.name}; "
        "exclude its entity from the export, or record the MQTT messages instead"
    )


def _list_candidate_values(source: Source, text: str) -> list[object]:
    """List device values that may decode to `text`. A binary entity is `on` for any alarm."""
    if text not in (ON, OFF):
        return [text]
    limits = [limit for limit in (source.above, source.below) if limit is not None]
    numbers = [limit + step for limit in limits for step in (1, 0, -1)]
    return [text, *source.alarm_when, *source.clear_when, *numbers, ON, OFF, True, False]


def _build_payload(source: Source, value: object) -> bytes:
    if not (source.field or source.where):
        return str(value).encode()
    document = _nest_value(_get_field_path(source) or [], value)
    if source.where and isinstance(document, dict):
        for key, quoted, literal in re.findall(r"(\w+) *== *(?:'([^']*)'|`([^`]*)`)", source.where):
            document[key] = from_json(literal, allow_partial=True) if literal else quoted
    return to_json(document)


def _nest_value(keys: list[str], value: object) -> object:
    return {keys[0]: _nest_value(keys[1:], value)} if keys else value
