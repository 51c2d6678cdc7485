"""Validation rules that involve more than one key of a home."""

import math
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice, pairwise, product

from edged.config.fields import NAME_PATTERN
from edged.config.kinds import get_traits
from edged.config.network import get_ancestor_causes, get_state_index, get_state_names
from edged.config.panel_modes import MODES
from edged.config.responses import validate_responses
from edged.config.rules import validate_rules
from edged.config.schema import (
    DEVICE_SIGNALS,
    PREVIOUS,
    Cause,
    Context,
    CptConfig,
    Home,
    Rate,
    Sensor,
    Signal,
)
from edged.config.validation_errors import KeyPath, ValidationIssue
from edged.config.values import OFF, ON, format_duration, normalize_text
from edged.errors import format_suggestion

Issues = Iterator[ValidationIssue]

MIN_PRIOR_WITH_MEMORY = 1e-4
MIN_STEP_SECONDS = 0.1
_MQTT_ONLY_KEYS = frozenset({"topic", "format", "time_field", "bridge"})


def _create_missing_value_issue(path: KeyPath, message: str) -> ValidationIssue:
    return ValidationIssue(path, message, is_missing_value=True)


def validate_home(home: Home) -> Issues:
    yield from _validate_names(home)
    if home.step < MIN_STEP_SECONDS:
        yield ValidationIssue(("step",), f"must be at least {format_duration(MIN_STEP_SECONDS)}")
    for name, context in home.context.items():
        yield from _validate_context(context, ("context", name))
    for name, cause in home.causes.items():
        yield from _validate_cause(home, cause, ("causes", name))
    yield from _validate_tracking(home)
    yield from _validate_acyclic(home)
    for name, sensor in home.sensors.items():
        yield from _validate_sensor(home, sensor, ("sensors", name))
    for name in home.alerts:
        yield from _validate_alert(home, name)
    yield from _validate_backstops(home)
    yield from _validate_home_keys(home)
    yield from validate_rules(home)
    yield from validate_responses(home)


def _validate_home_keys(home: Home) -> Issues:
    if home.pets and not home.preset:
        yield ValidationIssue(("pets",), "only the preset reads it; add `preset: residential`")
    if home.preset:
        for name, sensor in home.sensors.items():
            if not (sensor.kind or sensor.model_fields_set & {"detects", "table"}):
                message = "the preset needs `kind`; to only record a sensor, write `detects: {}`"
                yield _create_missing_value_issue(("sensors", name), message)
    for name in [name for name, context in home.context.items() if context.kind][1:]:
        yield ValidationIssue(("context", name, "kind"), f"{home.panel} is already the panel")
    if group := home.interconnected:
        yield from _validate_sensor_names(home, group.sensors, ("interconnected",))
        yield from _validate_conditions(home, group.conditions, ("interconnected",))


def _validate_sensor_names(home: Home, names: tuple[str, ...], path: KeyPath) -> Issues:
    for name in names:
        if name not in home.sensors:
            suggestion = format_suggestion(name, home.sensors)
            yield ValidationIssue((*path, "sensors"), f"unknown sensor '{name}'{suggestion}")


def _validate_names(home: Home) -> Issues:
    seen: dict[str, str] = {}
    for section in ("context", "causes", "sensors", "alerts"):
        for name in getattr(home, section):
            if not NAME_PATTERN.fullmatch(name):
                yield ValidationIssue(
                    (section, name), "a name must be 1 to 100 letters, digits, _ or -"
                )
            elif section != "alerts" and seen.setdefault(name, section) != section:
                yield ValidationIssue(
                    (section, name), f"the name is already used in {seen[name]}; rename one"
                )


def _create_unknown_cause_issue(home: Home, name: str, path: KeyPath) -> ValidationIssue:
    return ValidationIssue(path, f"unknown cause '{name}'{format_suggestion(name, home.causes)}")


def _validate_rate(rate: Rate, states: tuple[str, ...] | None, path: KeyPath) -> Issues:
    if rate.prior is not None and rate.every is not None:
        yield ValidationIssue((*path, "every"), "set prior or every, not both")
    elif rate.prior is None and (states or rate.every is None):
        expected = "prior, as a list over its states" if states else "prior: 0.01 or every: 2y"
        yield _create_missing_value_issue(path, f"the probability is missing; add {expected}")
    elif rate.prior is not None:
        yield from _validate_distribution(rate.prior, states, (*path, "prior"))


def _validate_distribution(
    distribution: float | tuple[float, ...], states: tuple[str, ...] | None, path: KeyPath
) -> Issues:
    if states and (not isinstance(distribution, tuple) or len(distribution) != len(states)):
        yield ValidationIssue(
            path, f"expected a list of {len(states)} probabilities: {', '.join(states)}"
        )
    elif not states and isinstance(distribution, tuple):
        yield _create_missing_value_issue(
            path, "a list requires `states`; a binary variable takes one probability"
        )


def _validate_cause(home: Home, cause: Cause, path: KeyPath) -> Issues:
    yield from _validate_table(home, cause, path)
    if cause.given or cause.table:
        for extra in ("prior", "every", "when", "memory"):
            if getattr(cause, extra) not in (None, ()):
                yield ValidationIssue(
                    (*path, extra), f"`{extra}` cannot be combined with `table`; remove one"
                )
    else:
        yield from _validate_rate(cause, cause.states, path)
    for index, when in enumerate(cause.when):
        yield from _validate_rate(when, cause.states, (*path, "when", index))
        yield from _validate_conditions(home, when.conditions, (*path, "when", index))


def _validate_conditions(
    home: Home, conditions: dict[str, tuple[str, ...]], path: KeyPath
) -> Issues:
    for name, values in conditions.items():
        key = (*path, "if", name)
        if (context := home.context.get(name)) is None:
            yield ValidationIssue(
                key, f"unknown context '{name}'{format_suggestion(name, home.context)}"
            )
        elif _is_binary(context) and not set(values) <= {ON, OFF}:
            yield ValidationIssue(key, f"context {name} is binary, so the value must be on or off")
        elif context.kind and (unknown := set(values) - set(MODES)):
            value = min(unknown)
            yield ValidationIssue(
                key, f"'{value}' is not a panel mode{format_suggestion(value, MODES)}"
            )


def _is_binary(context: Context) -> bool:
    return bool(context.is_numeric or context.alarm_when or context.clear_when or context.between)


def _validate_table(home: Home, entry: CptConfig, path: KeyPath) -> Issues:
    if entry.states and not 2 <= len(entry.states) == len(set(map(normalize_text, entry.states))):
        yield ValidationIssue((*path, "states"), "list two or more states, each once")
    if bool(entry.given) != bool(entry.table):
        yield _create_missing_value_issue(
            path, "`given` and `table` require each other; add the missing key"
        )
    if len(set(entry.given)) != len(entry.given):
        yield ValidationIssue((*path, "given"), "list each parent once")
    names = [n.removeprefix(PREVIOUS) if isinstance(entry, Cause) else n for n in entry.given]
    unknown = [name for name in names if name not in home.causes]
    yield from (_create_unknown_cause_issue(home, name, (*path, "given")) for name in unknown)
    if entry.given and entry.table and not unknown:
        yield from _validate_rows(
            entry, {g: home.causes[n] for g, n in zip(entry.given, names, strict=True)}, path
        )


def _validate_rows(entry: CptConfig, parents: dict[str, Cause], path: KeyPath) -> Issues:
    seen: set[tuple[int | None, ...]] = set()
    issues: list[ValidationIssue] = []
    for index, row in enumerate(entry.table):
        key = (*path, "table", index)
        issues += _validate_distribution(row.chance, entry.states, key)
        if len(row.given) != len(parents):
            message = f"expected a value for each of {', '.join(parents)}, then the probability"
            issues.append(ValidationIssue(key, message))
            continue
        states = tuple(map(get_state_index, parents.values(), row.given))
        for name, value, state in zip(parents, row.given, states, strict=True):
            if state is None:
                issues.append(_create_unknown_state_issue(name, parents[name], value, key))
        if states in seen and None not in states:
            issues.append(
                ValidationIssue(key, f"duplicate row for {', '.join(row.given)}; remove one")
            )
        seen.add(states)
    yield from issues
    names = [get_state_names(parent) for parent in parents.values()]
    if not issues and (count := math.prod(map(len, names)) - len(seen)):
        missing_rows = (row for row in product(*(range(len(n)) for n in names)) if row not in seen)
        rows = (", ".join(n[i] for n, i in zip(names, row, strict=True)) for row in missing_rows)
        suffix = f" and {count - 4} more" if count > 4 else ""
        yield ValidationIssue(
            (*path, "table"), f"add a row for [{'], ['.join(islice(rows, 4))}]{suffix}"
        )


def _create_unknown_state_issue(
    name: str, cause: Cause, value: str, path: KeyPath
) -> ValidationIssue:
    return ValidationIssue(
        path, f"{name} has no state '{value}'{format_suggestion(value, get_state_names(cause))}"
    )


def _validate_tracking(home: Home) -> Issues:
    parent_names = {parent for cause in home.causes.values() for parent in cause.given}
    backstopped = {
        cause
        for name, alert in home.alerts.items()
        if alert.backstop not in (None, math.inf)
        for cause, _ in home.get_event_terms(name)
    }
    for name, cause in home.causes.items():
        path: KeyPath = ("causes", name)
        if cause.memory is not None:
            priors = [rate.compute_prior(home.window) for rate in (cause, *cause.when)]
            is_rare = any(isinstance(p, float) and p < MIN_PRIOR_WITH_MEMORY for p in priors)
            if is_rare or name in backstopped:
                reason = f"a prior under {MIN_PRIOR_WITH_MEMORY:g}" if is_rare else "a backstop"
                yield ValidationIssue(
                    (*path, "memory"),
                    f"not allowed for a cause with {reason}: each step counts the evidence again, "
                    "so a brief alarm would drive the posterior to 1; remove memory",
                )
            if cause.initial is not None:
                yield ValidationIssue(
                    (*path, "initial"), "`initial` cannot be combined with `memory`; remove one"
                )
        elif cause.initial is not None:
            yield from _validate_distribution(cause.initial, cause.states, (*path, "initial"))
            if PREVIOUS + name not in parent_names:
                yield _create_missing_value_issue(
                    (*path, "initial"), f"add {PREVIOUS}{name} to `given`, or remove it"
                )
        elif PREVIOUS + name in parent_names:
            yield _create_missing_value_issue(
                path, f"{PREVIOUS}{name} requires an initial distribution; add initial"
            )


def _validate_acyclic(home: Home) -> Issues:
    try:
        TopologicalSorter({name: cause.given for name, cause in home.causes.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        yield ValidationIssue(
            ("causes", cycle[0], "given"),
            f"dependency cycle: {' -> '.join(cycle)}; remove a link or use {PREVIOUS}NAME",
        )


def _validate_source(source: Signal, path: KeyPath) -> Issues:
    if source.entity:
        for key in sorted(source.model_fields_set & _MQTT_ONLY_KEYS):
            yield ValidationIssue((*path, key), "cannot be combined with `entity`; remove one")
    elif source.attribute:
        yield _create_missing_value_issue((*path, "attribute"), "`attribute` needs `entity`")
    if source.is_numeric and (source.alarm_when or source.clear_when):
        yield ValidationIssue(
            path, "use above, below and rise, or alarm_when and clear_when, not both"
        )
    if overlap := set(source.alarm_when) & set(source.clear_when):
        yield ValidationIssue(
            (*path, "clear_when"), f"'{min(overlap)}' is in alarm_when too; remove one"
        )
    if source.above is not None and source.above == source.below:
        yield ValidationIssue((*path, "below"), "above and below are equal; change or remove one")
    if source.rise and source.rise.by <= 0:
        yield ValidationIssue((*path, "rise", "by"), f"must be above 0, got {source.rise.by:g}")


def _validate_context(context: Context, path: KeyPath) -> Issues:
    yield from _validate_source(context, path)
    if not context.is_own_panel:
        for key in sorted(context.model_fields_set & {"exit_delay", "code_hash"}):
            yield ValidationIssue((*path, key), "applies only to `kind: panel` with no topic")
    if context.kind and _is_binary(context):
        yield ValidationIssue((*path, "kind"), "a panel's value is its mode; remove the test")
    elif not context.between:
        if not (context.topic or context.kind):
            message = "add a topic, an entity, or between: ['23:00', '06:30']"
            yield _create_missing_value_issue(path, message)
    elif extra := context.model_fields_set - {"between", "days", "name"}:
        yield ValidationIssue((*path, min(extra)), "cannot be combined with `between`; remove one")
    elif not len(context.between) == len(set(context.between)) == 2:
        yield ValidationIssue(
            (*path, "between"), "expected two different times, such as ['23:00', '06:30']"
        )


def _validate_sensor(home: Home, sensor: Sensor, path: KeyPath) -> Issues:
    yield from _validate_source(sensor, path)
    yield from _validate_table(home, sensor, path)
    if not (sensor.topic or get_traits(sensor.kind).is_derived):
        yield _create_missing_value_issue(path, "the topic is missing; add `topic` or `entity`")
    for key in DEVICE_SIGNALS:
        if signal := getattr(sensor, key):
            yield from _validate_source(signal, (*path, key))
            if sensor.entity and not signal.topic:
                message = f"expected an entity ID, such as sensor.hall_smoke_{key}"
                yield ValidationIssue((*path, key), message)
            if signal.rise:
                yield ValidationIssue((*path, key, "rise"), f"`{key}` cannot use `rise`; remove it")
    if sensor.ieee and not sensor.bridge:
        yield _create_missing_value_issue(path, "`ieee` needs `bridge`, the Zigbee2MQTT base topic")
    if sensor.min_readings > 1 and not sensor.is_numeric:
        yield _create_missing_value_issue(path, "`min_readings` needs `above`, `below` or `rise`")
    for name in sensor.detects:
        if name not in home.causes:
            yield _create_unknown_cause_issue(home, name, (*path, "detects", name))
        elif home.causes[name].states:
            yield ValidationIssue(
                (*path, "detects", name), f"cause {name} has states; use `given` and `table`"
            )
        elif home.causes[name].skips_backstop and not get_traits(sensor.kind).is_intrusion:
            message = f"cause {name} has `skips_backstop`, which is only for intrusion sensors"
            yield ValidationIssue((*path, "detects", name), message)
    if sensor.false_alarm:
        yield from _validate_rate(sensor.false_alarm, None, (*path, "false_alarm"))
    if sensor.table and (sensor.detects or sensor.false_alarm):
        yield ValidationIssue(
            (*path, "table"), "`table` cannot be combined with detects or false_alarm; remove one"
        )
    if sensor.cuts and len(sensor.states or ()) != len(sensor.cuts) + 1:
        yield _create_missing_value_issue(
            (*path, "cuts"), f"these cuts require {len(sensor.cuts) + 1} states"
        )
    if any(low >= high for low, high in pairwise(sensor.cuts)):
        yield ValidationIssue((*path, "cuts"), "the cuts must be strictly increasing")
    if sensor.states:
        keys = ("detects", "alarm_when", "clear_when", "above", "below", "rise", "clears_after")
        for key in sensor.model_fields_set.intersection(keys):
            yield ValidationIssue(
                (*path, key), "applies only to binary sensors; remove it or `states`"
            )
        if get_traits(sensor.kind).is_safety:
            yield ValidationIssue(
                (*path, "kind"),
                "a backstop requires a binary sensor; use alarm_when instead of states",
            )


def _validate_alert(home: Home, name: str) -> Issues:
    alert = home.alerts[name]
    path: KeyPath = ("alerts", name, "event") if alert.event else ("alerts", name)
    for term, state in home.get_event_terms(name):
        if (cause := home.causes.get(term)) is None:
            yield _create_unknown_cause_issue(home, term, path)._replace(
                is_missing_value=not alert.event
            )
        elif state is None and cause.states:
            yield _create_missing_value_issue(
                path, f"the state is missing; use event: {{{term}: {cause.states[0]}}}"
            )
        elif state is not None and get_state_index(cause, normalize_text(state)) is None:
            yield _create_unknown_state_issue(term, cause, state, path)
    if alert.threshold == 0:
        yield ValidationIssue(
            ("alerts", name, "threshold"), "must be above 0, or the alert would always be open"
        )
    elif not 0 < alert.closes_below <= alert.threshold:
        yield _create_missing_value_issue(
            ("alerts", name, "close_below"), "must be above 0 and at most the threshold"
        )


def _validate_backstop_rules(home: Home, name: str) -> Issues:
    alert = home.alerts[name]
    if alert.backstop_rules and alert.backstop is None:
        yield _create_missing_value_issue(("alerts", name), "`backstop_rules` needs `backstop`")
    for index, rule in enumerate(alert.backstop_rules):
        path = ("alerts", name, "backstop_rules", index)
        yield from _validate_sensor_names(home, rule.sensors, path)
        yield from _validate_conditions(home, rule.conditions, path)
        if rule.triggered and not home.panel:
            yield ValidationIssue((*path, "triggered"), "needs a context with `kind: panel`")
        if rule.duration > rule.within:
            yield ValidationIssue((*path, "for"), "must be at most `within`")


def _validate_backstops(home: Home) -> Issues:
    for name in home.alerts:
        yield from _validate_backstop_rules(home, name)
    covered = {
        cause
        for name, alert in home.alerts.items()
        if alert.backstop is not None
        for cause, _ in home.get_event_terms(name)
    }
    for name, sensor in home.sensors.items():
        traits = get_traits(sensor.kind)
        if traits.is_safety and not covered & get_ancestor_causes(home, sensor):
            yield _create_missing_value_issue(
                ("sensors", name, "kind"),
                f"no alert with a backstop covers this {sensor.kind} sensor, so a real alarm could "
                f"be suppressed; add `backstop: {traits.usual_backstop}` (or never) to an alert "
                "on a cause that it detects",
            )
