"""The code of edged's own alarm panel, which the home file holds only as a salted scrypt hash."""

import hashlib
import hmac
import os
import re

from edged.errors import InputError

CODE_REQUIRED_MESSAGE = "the code is required to disarm or to change the mode"

# Digits only, because Home Assistant asks for the code on a numeric keypad.
_CODE_PATTERN = re.compile(r"[0-9]{4,12}")
_HASH_PATTERN = re.compile(r"scrypt-[0-9a-f]{32}-[0-9a-f]{32}")


def hash_code(code: str) -> str:
    if not _CODE_PATTERN.fullmatch(code):
        raise InputError("a code must be 4 to 12 digits")
    return _compute_hash(code, os.urandom(16))


def verify_code(code: object, code_hash: str) -> bool:
    """Takes 16 MiB and tens of milliseconds or more, during which the GIL is released."""
    if not _CODE_PATTERN.fullmatch(text := str(code).strip()):
        return False
    salt = bytes.fromhex(code_hash.split("-")[1])
    return hmac.compare_digest(_compute_hash(text, salt), code_hash)


def parse_code_hash(value: object) -> str:
    """The error message omits `value`, which may be the code itself."""
    if not (isinstance(value, str) and _HASH_PATTERN.fullmatch(value)):
        raise InputError("expected a hash, never the code itself; `edged set-code` writes it")
    return value


def _compute_hash(code: str, salt: bytes) -> str:
    digest = hashlib.scrypt(code.encode(), salt=salt, n=2**14, r=8, p=1, dklen=16)
    return f"scrypt-{salt.hex()}-{digest.hex()}"
