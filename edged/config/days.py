"""Days of the week, as the indices of `datetime.weekday`."""

from edged.config.values import normalize_text
from edged.errors import InputError

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"weekdays": range(5), "weekend": range(5, 7), "weekends": range(5, 7)}


def parse_days(value: object) -> tuple[int, ...]:
    days: set[int] = set()
    for item in value if isinstance(value, list | tuple) else [value]:
        text = normalize_text(item)
        matches = [index for index, name in enumerate(DAY_NAMES) if name.startswith(text)]
        if text not in _GROUPS and len(matches) != 1:
            raise InputError(
                f"'{text[:40]}' is not a day; list each one, as in [mon, tue], "
                "or write weekdays or weekend"
            )
        days.update(_GROUPS.get(text, matches))
    if not days:
        raise InputError("the list is empty; add a day or remove the key")
    return tuple(sorted(days))
