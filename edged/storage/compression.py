"""The compression of the `packed` columns."""

import sqlite3
import zlib
from typing import Any

from pydantic_core import from_json, to_json

COMPRESSION_LEVEL = 4
# A row of `changes` is too short to repeat its own keys, so zlib is given the usual ones. These
# bytes are part of the store format from version 3 on, and must never change.
CHANGES_DICTIONARY = (
    b'"merger":{"main":{},"safety":{},"obsolete":false,"panel":[]},"unconfirmed":[[,"context/'
    b'{"value":"on","finding":{"start":,"changed":,"sounding":true,"sounded_before":0.0,'
    b'"latest_start":},"alarm":{"raised":true,"sounding":false,'
    b'{"replaced":[],"records":{"sensor/motion":{"value":"off","since":,"clears_at":null,'
    b'"offline":[],"unavailable":false,"stale":false,"lows":[],"last_seen":,"reported":true,'
    b'"device_clock":null,"finding":null,"erratic":{"score":0.0,"began":,"updated":,"fading":0.00'
    b'},"dead":{"score":0.0,"began":0.0,"updated":0.0,"fading":0.0},"broken":false,'
    b'"test_ends":null,"fingerprint":,"alarm":{"raised":false,"unsettled":false,"onset":,'
    b'"began_by":,"counts_at":null,"cleared_at":,"cleared_by":,"values":[]},"alarm_text":"true",'
    b'"live_alarm":true,"signals":[],"battery":null,"bypassed_until":null},"clock":{"time":,'
    b'"origin":}},"":{"clock":{"boot":"","uptime":,"now":,"wall":,"synchronized":true},'
    b'"received_until":,"mark":[],"safety/mark":['
)


def compress_json(value: Any) -> bytes:
    return zlib.compress(to_json(value), COMPRESSION_LEVEL)


def compress_change(value: Any) -> bytes:
    compressor = zlib.compressobj(COMPRESSION_LEVEL, zdict=CHANGES_DICTIONARY)
    return compressor.compress(to_json(value)) + compressor.flush()


def decompress_json(packed: bytes) -> Any:
    """A zlib header says whether its stream needs the dictionary."""
    decompressor = zlib.decompressobj(zdict=CHANGES_DICTIONARY)
    try:
        value = from_json(decompressor.decompress(packed))
    except (zlib.error, ValueError, TypeError):
        raise sqlite3.DatabaseError("a row is not valid compressed JSON") from None
    if not decompressor.eof:
        raise sqlite3.DatabaseError("a row of compressed JSON is truncated")
    return value
