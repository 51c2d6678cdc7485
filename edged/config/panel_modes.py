"""The modes of an alarm panel, in Home Assistant's words."""

DISARMED, ARMING = "disarmed", "arming"
ARMED_AWAY, ARMED_HOME, ARMED_NIGHT = "armed_away", "armed_home", "armed_night"
AWAY_MODES = (ARMED_AWAY, "armed_vacation")
AT_HOME_MODES = (ARMED_HOME, ARMED_NIGHT, "armed_custom_bypass")
ARMED_MODES = (*AWAY_MODES, *AT_HOME_MODES)
MODES = (DISARMED, ARMING, *ARMED_MODES)
# These two are phases of an alarm. The mode before them still applies.
PENDING, TRIGGERED = "pending", "triggered"

_STATES = {
    **{state: state for state in (*MODES, PENDING, TRIGGERED)},
    **{mode.removeprefix("armed_"): mode for mode in ARMED_MODES},
    **{mode.replace("armed_", "arm_"): mode for mode in ARMED_MODES},
    **dict.fromkeys(("disarm", "disarming", "off"), DISARMED),
    **dict.fromkeys(("armed", "on"), ARMED_AWAY),
    # The states of Zigbee keypads and of deCONZ's alarm system.
    **dict.fromkeys(("armed_stay", "arm_day_zones"), ARMED_HOME),
    **dict.fromkeys(("exit_delay", "arming_away", "arming_stay", "arming_night"), ARMING),
    "arm_all_zones": ARMED_AWAY,
    "arm_night_zones": ARMED_NIGHT,
    "entry_delay": PENDING,
    "in_alarm": TRIGGERED,
}


def parse_panel_state(text: str) -> str | None:
    """Return the mode or phase that normalised `text` names, or None if it names neither."""
    return _STATES.get(text.replace(" ", "_").replace("-", "_"))
