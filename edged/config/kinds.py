"""The kinds of sensor and their traits. Code tests a trait, never the name of a kind."""

from dataclasses import dataclass, field, replace
from typing import Literal

from edged.config.values import DAY, HOUR

Kind = Literal[
    "smoke",
    "co",
    "gas",
    "heat",
    "water",
    "motion",
    "contact",
    "glass",
    "vibration",
    "camera",
    "limit",
    "inactivity",
]
# Where an intrusion sensor is. The first three are the perimeter.
Placement = Literal["door", "window", "bedroom_window", "interior", "pet_flap", "outdoors"]
PERIMETER_PLACEMENTS = ("door", "window", "bedroom_window")


@dataclass(frozen=True, slots=True)
class KindTraits:
    is_safety: bool = False
    is_water: bool = False
    is_intrusion: bool = False
    # Only the transition to alarm is evidence, so the alarm has no duration.
    is_edge_triggered: bool = False
    is_perimeter: bool = False  # it detects an entry, wherever it is mounted
    is_rule: bool = False  # its alarm is its event, so it has an alert of its own and no rates
    is_derived: bool = False  # it reads other sensors instead of a topic
    # Seconds of continuous alarm after which the sensor is reported as stuck. These are guesses.
    stuck_after: float | None = None
    usual_backstop: str | None = None
    # Verb phrases for an alarm, as (singular, plural), while it lasts and after it has cleared.
    active_verbs: tuple[str, str] = ("is sounding", "are sounding")
    past_verbs: tuple[str, str] = ("sounded", "sounded")

    # What a person who has just been woken should do.
    advice: str = ""
    # Whether an alarm must never be coalesced, delayed or discounted as a sensor fault.
    is_safety_critical: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_safety_critical", self.is_safety or self.is_water)


_FIRE = KindTraits(
    is_safety=True,
    stuck_after=6 * HOUR,
    usual_backstop="60s",
    advice="If there is smoke or fire, get everyone out and call the fire service.",
)
# A CO or gas detector has already integrated its exposure by the time it sounds.
_GAS = replace(_FIRE, usual_backstop="0s")
_INTRUSION = KindTraits(
    is_intrusion=True,
    stuck_after=DAY,
    advice="If this is not someone you know, keep away and call the police.",
)
_ACTIVITY_VERBS = ("saw activity", "saw activity")
_ACTIVITY = replace(_INTRUSION, active_verbs=_ACTIVITY_VERBS, past_verbs=_ACTIVITY_VERBS)
_STILL_VERBS = ("saw no movement", "saw no movement")
_NO_TRAITS = KindTraits()

KINDS: dict[Kind, KindTraits] = {
    "smoke": _FIRE,
    "co": replace(_GAS, advice="Get everyone into fresh air now, then call the emergency number."),
    "gas": replace(
        _GAS,
        advice="Use no switch or flame. Get everyone out, then call the gas emergency number.",
    ),
    "heat": _FIRE,
    "water": KindTraits(
        is_water=True,
        stuck_after=2 * DAY,
        usual_backstop="90s",
        active_verbs=("is wet", "are wet"),
        past_verbs=("was wet", "were wet"),
        advice="Turn off the water at the main valve, then look for the leak.",
    ),
    "motion": _ACTIVITY,
    "contact": replace(
        _INTRUSION,
        stuck_after=None,
        is_edge_triggered=True,
        active_verbs=("opened", "opened"),
        past_verbs=("opened", "opened"),
    ),
    "glass": replace(_INTRUSION, is_perimeter=True, stuck_after=6 * HOUR),
    "vibration": _INTRUSION,
    "camera": _ACTIVITY,
    "limit": KindTraits(
        is_rule=True,
        active_verbs=("is past its limit", "are past their limits"),
        past_verbs=("was past its limit", "were past their limits"),
    ),
    "inactivity": KindTraits(
        is_rule=True, is_derived=True, active_verbs=_STILL_VERBS, past_verbs=_STILL_VERBS
    ),
}


def get_traits(kind: Kind | None) -> KindTraits:
    return KINDS[kind] if kind else _NO_TRAITS
