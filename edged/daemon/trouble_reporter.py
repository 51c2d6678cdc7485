"""Reports the daemon's problems to the homes, which publish them as trouble after a minute."""

import math
from pathlib import Path
from typing import NamedTuple

from edged.daemon.dispatcher import HomeDispatcher
from edged.engine.home_state import Problem
from edged.problems import ProblemKind, ProblemRegistry

EVENT_TROUBLE_SECONDS = 3600.0


class TroubleRule(NamedTuple):
    title: str
    is_blinding: bool = False
    seconds: float = math.inf  # finite for an event, which stays a problem until a restart
    is_about_home: bool = False  # the problem's subject is a home's name


# The other kinds of problem do not reduce protection, or are reported by their own component.
TROUBLE_RULES: dict[ProblemKind, TroubleRule] = {
    "alerts_refused": TroubleRule("The broker refuses alerts", is_blinding=True),
    "bad_home": TroubleRule("A home file has errors"),
    "broker_unreachable": TroubleRule("The broker is unreachable", is_blinding=True),
    "client_id_in_use": TroubleRule("The broker keeps closing the connection"),
    "deaf": TroubleRule("The broker may not be delivering alarms"),
    "durability_lost": TroubleRule("The disk cannot be written"),
    "home_overloaded": TroubleRule("The home is slow to evaluate", is_about_home=True),
    "internal_error": TroubleRule("An internal error", False, EVENT_TROUBLE_SECONDS, True),
    "no_safety_session": TroubleRule("Safety alarms have no broker queue of their own"),
    "outbox_full": TroubleRule("Alerts were dropped", seconds=EVENT_TROUBLE_SECONDS),
    "retain_unavailable": TroubleRule("The broker retains no messages"),
    "session_lost": TroubleRule("Alarms may have been lost in a broker restart"),
    "state_not_restored": TroubleRule("Saved state was lost", False, EVENT_TROUBLE_SECONDS, True),
    "store_corrupt": TroubleRule("The database was corrupt", seconds=EVENT_TROUBLE_SECONDS),
    "subscription_downgraded": TroubleRule("The broker does not queue alarms"),
    "subscription_refused": TroubleRule("The broker refuses a subscription"),
    "suspected_loss": TroubleRule("Messages may have been lost"),
}

Troubles = dict[tuple[ProblemKind, str | None], Problem]  # by kind and home; None is every home


class TroubleReporter:
    def __init__(self, problems: ProblemRegistry, dispatcher: HomeDispatcher) -> None:
        self._problems = problems
        self._dispatcher = dispatcher
        self._reported: Troubles = {}

    def update_troubles(self) -> None:
        previous, self._reported = self._reported, self._find_troubles()
        for kind, home in previous.keys() - self._reported.keys():
            self._dispatcher.set_problem(kind, None, home)
        for (kind, home), problem in self._reported.items():
            if previous.get((kind, home)) != problem:
                self._dispatcher.set_problem(kind, problem, home)

    def _find_troubles(self) -> Troubles:
        troubles: Troubles = {}
        for kind, subject, detail, age_seconds in self._problems.iterate_entries():
            if (rule := TROUBLE_RULES.get(kind)) and age_seconds < rule.seconds:
                home = subject or None if rule.is_about_home else None
                message = f"{detail[0].upper()}{detail[1:]}."
                if kind == "bad_home":
                    # The errors can quote one home's file, which another home must not be sent.
                    home = self._find_home_name(subject)
                    message = f"{Path(subject).name} was not loaded. `edged status` shows why."
                problem = Problem(rule.title, message, rule.is_blinding, rule.is_blinding)
                troubles.setdefault((kind, home), problem)
        return troubles

    def _find_home_name(self, path: str) -> str | None:
        homes = self._dispatcher.homes.values()
        return next((home.name for home in homes if str(home.file.path) == path), None)
