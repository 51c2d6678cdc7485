"""Parses and formats durations, numbers, probabilities and state values."""

import math
import re
from functools import lru_cache

from edged.errors import InputError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
YEAR = 365.25 * DAY

ON, OFF = "on", "off"
YES_NO = {
    **dict.fromkeys(("true", "on", "1", "yes", "open", "opened", "detected", "wet"), ON),
    **dict.fromkeys(("alarm", "active", "motion", "occupied", "present", "leak", "smoke"), ON),
    **dict.fromkeys(("false", "off", "0", "no", "close", "closed", "clear", "dry"), OFF),
    **dict.fromkeys(("cleared", "normal", "inactive", "idle", "ok", "safe", "absent"), OFF),
    **dict.fromkeys(("unoccupied", "vacant", "no_motion", "not_detected", "not detected"), OFF),
}

_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms millisecond milliseconds",
        1.0: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk wks week weeks",
        YEAR / 12: "mo month months",
        YEAR: "y yr yrs year years",
    }.items()
    for spelling in spellings.split()
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_DECIMAL = re.compile(r"[-+]?\d+\.\d*")
_MAX_VALUE_LENGTH = 64


def normalize_text(value: object) -> str:
    """Return the canonical form for comparison: trimmed, case-folded, and 1.0 as 1.

    Exponents are not evaluated, because RF codes such as 12E300 have the same syntax.
    """
    text = str(value).strip().casefold()
    if "." in text and _DECIMAL.fullmatch(text):
        return text.rstrip("0").rstrip(".")
    return text


def normalize_context_value(value: object) -> str:
    text = normalize_text(value)
    return YES_NO.get(text, text)


def parse_number(value: object) -> float:
    text = _require_scalar_text(value, "a number")
    try:
        number = float(text)
    except ValueError:
        hint = (
            "use a point for decimals, and no commas"
            if "," in text
            else "use a format such as 57.5"
        )
        raise InputError(f"'{text}' is not a number; {hint}") from None
    if not math.isfinite(number):
        raise InputError(f"'{text}' is not a finite number")
    return number


def parse_probability(value: object) -> float:
    text = _require_scalar_text(value, "a probability")
    number = parse_number(text.removesuffix("%"))
    probability = number / 100 if text.endswith("%") else number
    if not 0 <= probability <= 1:
        hint = f"did you mean {text}%?" if 1 < probability <= 100 else "write 0.05, 5% or 1e-7"
        raise InputError(f"a probability must be from 0 to 1, got {text}; {hint}")
    return probability


def parse_duration(value: object) -> float:
    """Return the seconds in a duration such as `90s`, `5 minutes` or `1h 30min`."""
    return _parse_duration(_require_scalar_text(value, "a duration"))


@lru_cache(maxsize=256)
def _parse_duration(original_text: str) -> float:
    text = original_text.casefold()
    if text == "0":
        return 0.0
    if re.search(r"\d\s*M\b", original_text):
        raise InputError(f"'{original_text}' could be minutes or months; write min or months")
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in _UNITS for _, unit in terms):
        hint = "use a point for decimals, and no commas, as in" if "," in text else "examples:"
        raise InputError(
            f"'{original_text}' is not a duration; {hint} 90s, 5min, 1.5h, 3d, 1w or 2y"
        )
    seconds = sum(float(number) * _UNITS[unit] for number, unit in terms)
    if not math.isfinite(seconds):
        raise InputError(f"duration '{original_text}' is too large")
    return seconds


def _require_scalar_text(value: object, expected: str) -> str:
    if value is None or isinstance(value, list | tuple | dict):
        raise InputError(f"expected {expected}")
    text = str(value).strip()
    if len(text) > _MAX_VALUE_LENGTH:
        raise InputError(
            f"'{text[:20]}...' exceeds {_MAX_VALUE_LENGTH} characters; expected {expected}"
        )
    return text


def format_duration(seconds: float) -> str:
    """Format `seconds` to three significant digits, in a form that parse_duration accepts."""
    if seconds == math.inf:
        return "never"
    for unit, size in (("y", YEAR), ("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * size or seconds == size:
            return f"{float(f'{seconds / size:.3g}'):g}{unit}"
    return f"{seconds:.3g}s"


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage. Only exactly 0 and 1 give 0% and 100%."""
    percent = probability * 100
    if 99 < percent < 100:
        return f"{min(percent, 99.9):.1f}%"
    if percent >= 10 or percent == 0:
        return f"{percent:.0f}%"
    if percent < 1e-7:
        return "<0.0000001%"
    decimals = 1 - math.floor(math.log10(percent))
    return f"{percent:.{decimals}f}".rstrip("0").rstrip(".") + "%"
