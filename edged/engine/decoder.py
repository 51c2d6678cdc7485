"""Decodes one payload into one value, independently of earlier messages."""

import math
from bisect import bisect_left
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from edged.config.fields import compile_expression
from edged.config.kinds import get_traits
from edged.config.network import get_state_indices
from edged.config.schema import Availability, Sensor, Signal
from edged.config.values import OFF, ON, YES_NO, normalize_text

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_VALUE_LENGTH = 256


class NonValue(Enum):
    """The meaning of a message that holds no value."""

    NOTHING = auto()  # the payload is empty, or concerns another device
    MISSING = auto()
    NULL = auto()
    UNAVAILABLE = auto()
    UNREADABLE = auto()
    TEST_ALARM = auto()  # an alarm that `where` rejected only because of a test flag
    TEST_CLEAR = auto()


class DecodeError(Exception):
    """A payload cannot be decoded. The error message gives the reason."""


_NON_VALUE_WORDS = {
    "": NonValue.NOTHING,
    "null": NonValue.NULL,
    "unknown": NonValue.NULL,
    "unavailable": NonValue.UNAVAILABLE,
}
_ONLINE = {"online", "available", "connected", "ready", "sleeping", "alive", "asleep", "awake"}
_ONLINE |= {"alert"}  # Homie's word for a device that is connected but needs attention
_OFFLINE = {"offline", "disconnected", "lost", "stopped", "disabled", "dead", "init"}
_BLANK = " \t\r\n\0\ufeff"
_UNPARSED = object()
_NO_FIELDS: dict[str, Any] = {}


class Payload:
    """Parsed at most once, however many sensors read it."""

    __slots__ = ("_json", "exact", "fields", "size", "text")

    def __init__(self, raw: bytes) -> None:
        self.size = len(raw)
        self.exact = raw[:MAX_PAYLOAD_BYTES].decode(errors="replace")
        self.text = self.exact.strip(_BLANK)
        self._json: Any = _UNPARSED
        # The members of a JSON object. It is empty until `parse_json` has found one.
        self.fields: dict[str, Any] = _NO_FIELDS

    def parse_json(self) -> Any:
        if self._json is _UNPARSED:
            try:
                self._json = from_json(self.text)
            except ValueError as error:
                raise DecodeError(f"not JSON: {error}") from None
            if self.text[0] == "{" and self.size <= MAX_PAYLOAD_BYTES:
                self.fields = self._json
        return self._json


class JmesPathQuery:
    """A JMESPath expression."""

    __slots__ = ("_compiled", "_keys", "is_literal", "key")

    def __init__(self, expression: str) -> None:
        self._compiled = compile_expression(expression)
        tree: Any = self._compiled.parsed
        self.is_literal: bool = tree["type"] == "literal"
        # Plain keys are followed here, because JMESPath cannot tell null from missing.
        steps = tree["children"] if tree["type"] == "subexpression" else [tree]
        plain = all(step["type"] == "field" for step in steps)
        self._keys = [step["value"] for step in steps] if plain else None
        # The member of the top-level object that it selects, if that is all it does.
        self.key: str | None = tree["value"] if tree["type"] == "field" else None

    def search(self, payload: Payload, as_json: bool) -> Any:
        value = payload.parse_json() if as_json and not self.is_literal else payload.exact
        if self._keys is None:
            try:
                found = self._compiled.search(value)
            except Exception as error:  # JMESPath lets TypeError and others through
                raise DecodeError(f"the expression failed: {type(error).__name__}") from None
            return NonValue.MISSING if found is None else found
        for key in self._keys:
            if type(value) is not dict or key not in value:
                return NonValue.NULL if value is None else NonValue.MISSING
            value = value[key]
        return value


get_query = lru_cache(maxsize=1024)(JmesPathQuery)


def _extract(
    payload: Payload, field: JmesPathQuery | None, where: JmesPathQuery | None, as_json: bool = True
) -> str | NonValue:
    text = payload.text
    if payload.size > MAX_PAYLOAD_BYTES:
        raise DecodeError(f"payload has {payload.size:,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}")
    if not text:
        return NonValue.NOTHING
    if (
        as_json
        and text[0] != "{"
        and isinstance(non_value := _normalize_value(text[:20]), NonValue)
    ):
        return non_value
    if where and (
        isinstance(is_relevant := where.search(payload, as_json), NonValue) or not is_relevant
    ):
        return NonValue.NOTHING
    if field:
        return _normalize_value(field.search(payload, as_json))
    return _normalize_value(payload.parse_json() if as_json and text[0] in '{["' else text)


def _normalize_value(value: Any) -> str | NonValue:
    if value is True:
        return "true"
    if value is False:
        return "false"
    if type(value) is NonValue:
        return value
    # Python's None, but not the "none" that is a gas sensor's all-clear.
    if value is None or value == "None":
        return NonValue.NULL
    if isinstance(value, (dict, list)):
        keys = f": {', '.join(key[:30] for key in list(value)[:8])}" if type(value) is dict else ""
        raise DecodeError(f"not a single value; set `field` to pick one{keys}")
    text = normalize_text(value)
    if text in ("nan", "-nan"):
        raise DecodeError("NaN is not a reading")
    if len(text) > MAX_VALUE_LENGTH:
        raise DecodeError(f"value has {len(text)} characters; the maximum is {MAX_VALUE_LENGTH}")
    if "\ufffd" in text:
        raise DecodeError("value is not valid UTF-8")
    return _NON_VALUE_WORDS.get(text, text)


class Decoder:
    """Decodes the messages of one sensor or context."""

    __slots__ = ("_field", "_filters_tests", "_source", "_where", "key")

    def __init__(self, source: Signal) -> None:
        self._source = source
        self._field = get_query(source.field) if source.field else None
        self._where = get_query(source.where) if source.where else None
        # A sender that never clears caches no flag, and its one test message would never end.
        may_cache_flag = (
            isinstance(source, Sensor)
            and get_traits(source.kind).is_safety
            and not source.clears_after
        )
        self._filters_tests = may_cache_flag and "test" in (source.where or "").lower()
        # If it is set, the value of a JSON object depends on this member alone.
        is_plain = source.format == "auto" and not source.where
        self.key = self._field.key if self._field and is_plain else None

    def extract(self, payload: Payload) -> str | NonValue:
        if self.key and payload.text[:1] == "{" and payload.size <= MAX_PAYLOAD_BYTES:
            return _normalize_value(payload.parse_json().get(self.key, NonValue.MISSING))
        text = _extract(payload, self._field, self._where, self._source.format == "auto")
        if self._filters_tests and text is NonValue.NOTHING and payload.text.startswith("{"):
            return self._decode_without_test_flags(payload.parse_json())
        return text

    def _decode_without_test_flags(self, message: dict[str, Any]) -> NonValue:
        """Decode `message` with its test flags false: a bridge may cache a flag indefinitely."""
        flags = (key for key, value in message.items() if value is True and "test" in key.lower())
        untested = Payload(to_json(message | dict.fromkeys(flags, False)))
        text = _extract(untested, self._field, self._where)
        if isinstance(text, NonValue):
            return NonValue.NOTHING
        return NonValue.TEST_ALARM if self.classify(text) == ON else NonValue.TEST_CLEAR

    def classify(self, text: str) -> str:
        """Return ON, OFF, a sensor's named state or a context's text. `rise` is not applied."""
        source = self._source
        if source.alarm_when or source.clear_when:
            return self._classify_by_lists(text)
        if source.is_numeric:
            return ON if self._is_past_limit(decode_number(text)) else OFF
        if not isinstance(source, Sensor):
            return YES_NO.get(text, text)
        if source.states:
            return _classify_state(text, source.states, source.cuts)
        if (word := YES_NO.get(text)) is None:
            raise DecodeError(f"'{text[:40]}' is neither alarm nor clear; set `alarm_when`")
        return word

    def _classify_by_lists(self, text: str) -> str:
        source = self._source
        if text in source.alarm_when:
            return ON
        if text in source.clear_when or not source.clear_when:
            return OFF
        if not source.alarm_when:
            return ON
        raise DecodeError(f"'{text[:40]}' is in neither `alarm_when` nor `clear_when`")

    def _is_past_limit(self, number: float) -> bool:
        above, below = self._source.above, self._source.below
        if above is not None and below is not None and above < below:
            return above < number < below
        return (above is not None and number > above) or (below is not None and number < below)


def decode_number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise DecodeError(f"'{text[:40]}' is not a number")


def _classify_state(text: str, states: tuple[str, ...], cuts: tuple[float, ...]) -> str:
    index = bisect_left(cuts, decode_number(text)) if cuts else get_state_indices(states).get(text)
    if index is None:
        raise DecodeError(f"'{text[:40]}' is not one of {', '.join(states[:10])}")
    return states[index]


def decode_availability(spec: Availability, payload: Payload) -> bool | None:
    """Return whether `payload` reports the device online, or None if it reports neither."""
    field = None
    if payload.text.startswith("{"):
        field = get_query(spec.field or "not_null(state, value, status, online)")
    text = _extract(payload, field, None)
    if isinstance(text, NonValue):
        return False if text is NonValue.UNAVAILABLE else None
    if text in spec.online or text in spec.offline:
        return text in spec.online
    if text in _ONLINE or text in _OFFLINE or text in YES_NO:
        return text in _ONLINE or YES_NO.get(text) == ON
    raise DecodeError(f"'{text[:40]}' on {spec.topic} is neither online nor offline")
