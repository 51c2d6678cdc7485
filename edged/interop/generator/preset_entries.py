"""The parts of a new preset home other than its sensors. Each number is read from the preset."""

import math
from collections.abc import Mapping

from edged.config.preset.builder import Entry
from edged.config.preset.expansion import expand_preset
from edged.config.schema import Home
from edged.config.values import parse_duration
from edged.interop.generated_home import CommentedEntry, GeneratedHome

PRESET = "residential"
OWN_PANEL_NOTE = (
    "No alarm panel was found, so edged is the panel: use `edged arm away`, `edged arm night` and "
    "`edged disarm`. To follow a panel of your own: edged init --add-to HOME --panel TOPIC"
)
_HEADER = [
    "Written by `edged init`. edged supplements certified alarms. It never replaces or hushes one.",
    "The preset supplies the causes, the numbers and the supervision, and most numbers are "
    "guesses. `edged expand` shows them, and any key that you write here wins. `edged check` "
    "shows what would alert and when, so run it after each edit.",
    "An alert opens when its probability reaches `threshold`, or, whatever the probability, once "
    "its detectors have sounded for a total of `backstop`.",
]
_PLACEMENT_HELP = (
    "`placement` is door, window, bedroom_window, interior, pet_flap or outdoors. While armed, one "
    "opening of a door or window alerts, except a bedroom_window at night."
)
_SETTING_COMMENTS = {
    "pets": "Whether an animal or a robot vacuum moves about while you are out.",
    "ignored_devices": "Zigbee detectors that are left out on purpose.",
}
_ALERT_COMMENTS = {
    "intruder": "While armed away. `confirm` is your time to disarm: match it to the entry delay.",
    "break_in": "While armed with people at home.",
}
_STATED_ALERT_KEYS = ("threshold", "confirm", "backstop")
_CLEAR_MARGIN_SECONDS = 30


def create_preset_home(pets: bool) -> GeneratedHome:
    return GeneratedHome(
        header=list(_HEADER),
        settings={"preset": PRESET, "pets": pets},
        setting_comments=dict(_SETTING_COMMENTS),
    )


def create_additions() -> GeneratedHome:
    return GeneratedHome(setting_comments=dict(_SETTING_COMMENTS))


def expand_entries(home: GeneratedHome, pets: bool = False) -> Entry:
    """Return the data of the ordinary home that the preset makes of the entries of `home`."""
    return expand_preset(home.to_data() | {"preset": PRESET, "pets": pets})


def state_alerts(home: GeneratedHome, existing: Home | None = None) -> None:
    """Add the threshold and the backstop of each alert that the sensors of `home` introduce."""
    for name, defaults in expand_entries(home)["alerts"].items():
        if not (existing and name in existing.alerts):
            keys = {key: defaults[key] for key in _STATED_ALERT_KEYS if key in defaults}
            home.alerts[name] = CommentedEntry(keys, _ALERT_COMMENTS.get(name, ""))
    if not existing and any("placement" in entry.keys for entry in home.sensors.values()):
        home.header.append(_PLACEMENT_HELP)


def extend_clear_timeouts(home: GeneratedHome, existing: Home | None = None) -> None:
    """Raise `clears_after`, so that one message of a sender that never clears can alert."""
    expanded = expand_entries(home)
    backstops = {
        name: parse_duration(keys["backstop"]) for name, keys in expanded["alerts"].items()
    }
    for name, alert in (existing.alerts if existing else {}).items():
        if name in backstops and alert.backstop is not None and alert.backstop < math.inf:
            backstops[name] = max(backstops[name], alert.backstop)
    for name, entry in home.sensors.items():
        if "clears_after" in entry.keys:
            required = _get_required_duration(expanded["sensors"][name], expanded, backstops)
            if required and parse_duration(entry.keys["clears_after"]) <= required:
                entry.keys["clears_after"] = f"{required + _CLEAR_MARGIN_SECONDS:g}s"


def _get_required_duration(sensor: Entry, expanded: Entry, backstops: Mapping[str, float]) -> float:
    alerts = [
        n for n, keys in expanded["alerts"].items() if keys["event"] in sensor.get("detects", ())
    ]
    longest_backstop = max((backstops[name] for name in alerts), default=0.0)
    return parse_duration(sensor.get("for", "0s")) + longest_backstop
