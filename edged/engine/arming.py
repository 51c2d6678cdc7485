"""The commands `arm` and `disarm`."""

from collections.abc import Mapping
from math import inf
from typing import Any, TypeGuard

from edged.config.panel_code import CODE_REQUIRED_MESSAGE, verify_code
from edged.config.panel_modes import (
    ARMED_AWAY,
    ARMED_HOME,
    ARMED_NIGHT,
    DISARMED,
    parse_panel_state,
)
from edged.config.values import format_duration, normalize_text
from edged.engine.alert_text import Text
from edged.engine.evaluator import Evaluator
from edged.engine.home_state import HomeState
from edged.engine.own_panel import OwnPanel
from edged.engine.panel_status import describe_gaps
from edged.engine.sensor import SensorState
from edged.engine.wording import format_duration_in_words
from edged.errors import InputError

# An older command may no longer be what the owner intends.
MAX_COMMAND_AGE_SECONDS = 60.0
# Marks a command whose code has been checked and removed, as the history stores it.
VERIFIED_KEY = "verified"
WRONG_CODE_MESSAGE = "the code is wrong"

Command = Mapping[str, Any]


def is_arming_command(command: object) -> TypeGuard[Command]:
    return isinstance(command, Mapping) and normalize_text(command.get("action")) in (
        "arm",
        "disarm",
    )


def parse_requested_mode(command: Command) -> str:
    """The error message omits the given mode, which may be a misplaced code."""
    if normalize_text(command.get("action")) == "disarm":
        return DISARMED
    mode = parse_panel_state(normalize_text(command.get("mode")))
    if mode is None or mode not in (ARMED_AWAY, ARMED_HOME, ARMED_NIGHT):
        raise InputError('`arm` needs a "mode" of away, home or night')
    return mode


def get_required_code_hash(state: HomeState, command: Command) -> str | None:
    """Return the hash that the code of `command` must match, or None if it needs no code.

    Every change of mode calls off a running entry delay, so each one but arming needs the code.
    """
    panel = _get_own_panel(state)
    is_exempt = panel.requested_mode in (DISARMED, parse_requested_mode(command))
    return None if is_exempt else panel.code_hash


def _get_own_panel(state: HomeState) -> OwnPanel:
    if state.own_panel:
        return state.own_panel
    if state.panel:
        raise InputError(
            f"{state.home.name} has an alarm panel of its own ({state.panel.name}), whose mode "
            "edged only reads; arm and disarm it there"
        )
    raise InputError(
        f"{state.home.name} has no panel to arm; add `panel: {{kind: panel}}` under `context`"
    )


def change_mode(evaluator: Evaluator, command: Command, now: float) -> str:
    state = evaluator.state
    panel, mode = _get_own_panel(state), parse_requested_mode(command)
    code_hash = get_required_code_hash(state, command)
    is_verified = command.get(VERIFIED_KEY) is True
    if code_hash and not (is_verified or verify_code(get_code(command), code_hash)):
        raise InputError(WRONG_CODE_MESSAGE)
    # A repeated command must not restart the exit delay or call off an entry delay.
    if is_new := mode != panel.requested_mode:
        evaluator.propagator.apply_change(panel, panel.request_mode(mode, now), state.time)
    if panel.arms_at != inf:
        reply = f"arming away: leave within {format_duration(round(panel.arms_at - now))}"
    else:
        reply = f"{'' if is_new else 'already '}{mode.replace('_', ' ')}"
    if mode == DISARMED or not (gaps := describe_gaps(state)):
        return reply
    return f"{reply}. Not guarded: {', '.join(gaps)}"


def get_code(command: Command) -> object:
    if (code := command.get("code")) in (None, ""):
        raise InputError(CODE_REQUIRED_MESSAGE)
    return code


def refuse_late_command(evaluator: Evaluator, age: float, now: float) -> None:
    """Raise InputError, and send one advisory, if a command may be `age` seconds old."""
    panel = evaluator.state.own_panel
    if not panel or age <= MAX_COMMAND_AGE_SECONDS:
        return
    mode = str(panel.requested_mode).replace("_", " ")
    reason = f"it may be {format_duration_in_words(age)} old, so the home is still {mode}"
    if now - panel.late_command_at > MAX_COMMAND_AGE_SECONDS:
        message = f"It was sent while edged was not receiving, and {reason}. Send it again."
        text = Text("A command to arm or disarm was ignored", message)
        evaluator.publisher.publish_advisory("trouble", text, (), now, is_urgent=True)
        panel.late_command_at = now
    raise InputError(f"the command was ignored: {reason}; send it again")


def refuse_bypass_without_code(state: HomeState, sensor: SensorState) -> None:
    """A bypass of every intrusion sensor would otherwise disarm the home without its code."""
    panel = state.own_panel
    if panel and panel.code_hash and panel.mode != DISARMED and sensor.traits.is_intrusion:
        raise InputError(f"the home is armed and has a code; disarm it to bypass {sensor.name}")
