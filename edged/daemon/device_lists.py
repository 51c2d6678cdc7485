"""Reduces Zigbee2MQTT's device list, which can be several megabytes, to what an engine reads."""

import json
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from pydantic_core import to_json

from edged.scheduling import run_in_thread

MAX_INLINE_BYTES = 32_000
DEVICE_KEYS = ("ieee_address", "friendly_name", "disabled", "definition")


def _reduce_object(value: dict[str, Any]) -> dict[str, Any] | None:
    if "ieee_address" in value:
        return {key: value[key] for key in DEVICE_KEYS if value.get(key)}
    if isinstance(exposes := value.get("exposes"), list):
        return {"exposes": [expose for expose in exposes if expose]}
    if value.get("type") in ("binary", "enum"):
        return {"type": value["type"], "name": value.get("name")}
    return None


def reduce_device_list(payload: bytes) -> bytes:
    """`object_hook` is Python code, so the parser releases the GIL regularly."""
    try:
        return to_json(json.loads(payload, object_hook=_reduce_object))
    except (ValueError, RecursionError):
        return b"[]"


class DeviceListReducer:
    """Parses one large list at a time, on a thread. A newer list replaces one that is waiting."""

    def __init__(self, on_reduced: Callable[[str, bytes, bool], object]) -> None:
        self._on_reduced = on_reduced
        self._waiting: dict[str, tuple[bytes, bool]] = {}
        self._is_running = False

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        self._waiting[topic] = payload, retained
        self._reduce_waiting()

    def _reduce_waiting(self) -> None:
        while self._waiting and not self._is_running:
            topic = next(iter(self._waiting))
            payload, retained = self._waiting.pop(topic)
            if len(payload) <= MAX_INLINE_BYTES:
                self._on_reduced(topic, reduce_device_list(payload), retained)
            else:
                self._is_running = True
                on_done = partial(self._finish_reduction, topic, retained)
                run_in_thread(partial(reduce_device_list, payload), on_done)

    def _finish_reduction(self, topic: str, retained: bool, result: Future[bytes]) -> None:
        self._is_running = False
        self._on_reduced(topic, result.result(), retained)
        self._reduce_waiting()
