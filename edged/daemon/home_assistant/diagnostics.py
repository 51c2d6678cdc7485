"""Finds what is wrong between a home and Home Assistant, and reports it as trouble."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from edged.config.entities import parse_entity_topic
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.home_runtime import HomeRuntime
from edged.engine.home_state import Problem
from edged.engine.troubles import SENSOR_TROUBLE_DELAY_SECONDS
from edged.engine.wording import format_list, format_title
from edged.interop.home_assistant.states import UNAVAILABLE, EntityState
from edged.problems import ProblemKind, ProblemRegistry


class Diagnosis(NamedTuple):
    home: str
    key: str
    problem: Problem
    kind: ProblemKind | None = None  # if set, it is also one of the daemon's problems


class Requirements(NamedTuple):
    """What one home needs of Home Assistant."""

    entities: frozenset[str]
    target_entities: frozenset[str]  # those of `entities` on which a service is called
    services: frozenset[str]


def find_requirements(home: HomeRuntime) -> Requirements:
    actions = [action for action in home.file.home.actions.values() if action.service]
    recipients = home.file.home.recipients.values()
    targets = frozenset(e for entry in actions for e in entry.entity).union(
        e for entry in recipients for e in entry.entity
    )
    references = filter(None, map(parse_entity_topic, home.engine.filters))
    services = [name for action in actions for name in (action.service, action.on_close)]
    services += [recipient.service for recipient in recipients]
    return Requirements(
        targets.union(reference.entity for reference in references),
        targets,
        frozenset(filter(None, services)),
    )


def diagnose_requirements(
    home: str,
    required: Requirements,
    states: Mapping[str, EntityState],
    services: Collection[str],
) -> Iterator[Diagnosis]:
    """Home Assistant leaves an unknown entity out of a subscription, with no error."""
    advice = "It may have been renamed, disabled or removed. Correct the home file."
    if names := format_list(sorted(required.entities - states.keys())):
        problem = Problem(f"Home Assistant has no entity {names}", advice)
        yield Diagnosis(home, "unknown_entity", problem, "unknown_entity")
    if names := format_list(sorted(required.services.difference(services))):
        problem = Problem(f"Home Assistant has no service {names}", advice)
        yield Diagnosis(home, "unknown_service", problem, "unknown_service")
    for entity in required.target_entities & states.keys():
        if states[entity].state == UNAVAILABLE:
            message = "edged cannot operate it in an emergency. Check it in Home Assistant."
            problem = Problem(f"{entity}: unavailable", message, delay=SENSOR_TROUBLE_DELAY_SECONDS)
            yield Diagnosis(home, f"unavailable/{entity}", problem)


def diagnose_gap(home: str, entities: Collection[str]) -> Diagnosis:
    problem = Problem(
        "Changes in Home Assistant may have been missed",
        f"{format_list(sorted(entities))} changed while edged was disconnected, and the recorder "
        "has no history of it. Check the home, and include each entity in the recorder.",
        delay=0.0,
    )
    return Diagnosis(home, "gap", problem, "home_assistant_gap")


def diagnose_failed_call(home: HomeRuntime, name: str, reason: str) -> Diagnosis:
    action = home.file.home.actions.get(name)
    title = f"{(action and action.name) or format_title(name)}: failed"
    message = f"Do it by hand; edged keeps trying. Home Assistant: {reason.rstrip('.')}."
    problem = Problem(title, message, is_urgent=True, delay=0.0)
    return Diagnosis(home.name, f"call/{name}", problem, "service_failing")


class DiagnosisReporter:
    def __init__(self, dispatcher: HomeDispatcher, problems: ProblemRegistry) -> None:
        self._dispatcher = dispatcher
        self._problems = problems
        self._reported: dict[tuple[str, str], Diagnosis] = {}

    def replace_diagnoses(self, diagnoses: Collection[Diagnosis]) -> None:
        previous, self._reported = self._reported, {(d.home, d.key): d for d in diagnoses}
        for home, key in previous.keys() - self._reported.keys():
            self._dispatcher.set_problem(f"home_assistant/{key}", None, home)
            if kind := previous[home, key].kind:
                self._problems.clear(kind, f"{home}/{key}")
        for diagnosis in diagnoses:
            home, key, problem, kind = diagnosis
            if previous.get((home, key)) != diagnosis:
                self._dispatcher.set_problem(f"home_assistant/{key}", problem, home)
                if kind:
                    detail = f"{home}: {problem.title}. {problem.message}"
                    self._problems.report(kind, detail, f"{home}/{key}")
