"""The value types of the home file: their parsers and their JSON Schema input types."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from pydantic import BeforeValidator, PlainValidator, SecretStr

from edged.config import entities
from edged.config.values import (
    normalize_context_value,
    normalize_text,
    parse_duration,
    parse_number,
    parse_probability,
)
from edged.errors import InputError, format_suggestion

NAME_PATTERN = re.compile(r"[\w-]{1,100}")
MAX_TOPIC_BYTES = 1024
MAX_EXPRESSION_LENGTH = 1000
# In passes over the payload. Only an expression that multiplies its own results can exceed it.
MAX_EXPRESSION_COST = 1000
MAX_DISPLAY_TEXT_LENGTH = 500
MAX_COUNT = 50
MIN_PERIOD_SECONDS = 0.001

Scalar = str | float | bool


class CptRow(NamedTuple):
    """One row of a table: its parents' values, then P(true) or a list over the states."""

    given: tuple[str, ...]
    chance: float | tuple[float, ...]


def ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _parse_text(value: Any) -> str:
    if value is None or isinstance(value, dict | list | tuple):
        raise InputError("expected a single value; quote text that contains brackets or a colon")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_name(value: Any) -> str:
    if not NAME_PATTERN.fullmatch(name := _parse_text(value)):
        suggestion = re.sub(r"[^\w-]+", "_", name)[:100]
        raise InputError(f"a name must be 1 to 100 letters, digits, _ or -; try '{suggestion}'")
    return name


def _parse_display_text(value: Any) -> str:
    text = " ".join(_parse_text(value).split())
    if not text or len(text) > MAX_DISPLAY_TEXT_LENGTH or re.search(r"[\x00-\x1f\x7f]", text):
        raise InputError(f"expected 1 to {MAX_DISPLAY_TEXT_LENGTH} characters of printable text")
    return text


def _parse_secret_url(value: Any) -> SecretStr:
    if not isinstance(value, str) or not re.match(r"\w+://", value.strip()):
        raise InputError(
            "expected an Apprise URL in quotes, which starts with the service's scheme"
        )
    return SecretStr(value.strip())


def _parse_count(value: Any) -> int:
    if (number := parse_number(value)) % 1 or not 1 <= number <= MAX_COUNT:
        raise InputError(f"expected a whole number from 1 to {MAX_COUNT}, not {number:g}")
    return int(number)


def _parse_flag(value: Any) -> bool:
    if (word := normalize_text(_parse_text(value))) not in (
        "true",
        "yes",
        "on",
        "false",
        "no",
        "off",
    ):
        raise InputError(f"expected true or false, got '{word}'")
    return word in ("true", "yes", "on")


def _parse_period(value: Any) -> float:
    if (seconds := parse_duration(value)) < MIN_PERIOD_SECONDS:
        raise InputError(f"the duration must be at least 1ms, got '{value}'")
    return seconds


def _allow_never(parse: Callable[[Any], float]) -> Callable[[Any], float]:
    return lambda value: math.inf if normalize_text(value) == "never" else parse(value)


def _parse_interval(value: Any) -> float:
    if (seconds := parse_duration(value)) < 1:
        raise InputError(f"the interval must be at least 1s, got '{value}'")
    return seconds


def _parse_distribution(value: Any) -> float | tuple[float, ...]:
    if not isinstance(value, list | tuple):
        return parse_probability(value)
    probabilities = [parse_probability(item) for item in value]
    total = math.fsum(probabilities)
    if abs(total - 1) > 0.02 + 1e-12:
        raise InputError(f"the probabilities sum to {total:g}; they must sum to 1")
    return tuple(probability / total for probability in probabilities)


def _parse_table_row(value: Any) -> CptRow:
    if not isinstance(value, list | tuple) or not value:
        raise InputError("expected a list of the parents' values followed by the probability")
    return CptRow(
        tuple(normalize_text(_parse_text(item)) for item in value[:-1]),
        _parse_distribution(value[-1]),
    )


def _parse_topic(value: Any) -> str:
    topic = _parse_text(value)
    levels = topic.split("/")
    if not topic or not topic.replace("\xa0", " ").isprintable():
        raise InputError("a topic must not be empty or contain control characters")
    if len(topic.encode()) > MAX_TOPIC_BYTES:
        raise InputError(f"the topic exceeds the maximum of {MAX_TOPIC_BYTES} bytes")
    if "#" in levels[:-1] or any(len(part) > 1 and ("+" in part or "#" in part) for part in levels):
        raise InputError(
            "+ and # must each be a whole topic level, as in a/+/c, and # must be last"
        )
    if topic.startswith(entities.TOPIC_PREFIX):
        raise InputError(f"{entities.TOPIC_PREFIX} is reserved; use `entity` instead")
    if levels[0] == "$share":
        raise InputError("a shared subscription can miss alarms; remove the $share/GROUP/ prefix")
    return topic


@lru_cache(maxsize=1024)
def compile_expression(expression: str) -> ParsedResult:
    return jmespath.compile(expression)


def _parse_expression(value: Any) -> str:
    return _validate_expression(_parse_text(value))


@lru_cache(maxsize=1024)
def _validate_expression(expression: str) -> str:
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"the expression exceeds the maximum of {MAX_EXPRESSION_LENGTH} characters"
        )
    try:
        tree = compile_expression(expression).parsed
        _validate_expression_node(tree)
        if _estimate_expression_cost(tree) > MAX_EXPRESSION_COST:
            raise InputError(
                f"the expression could produce over {MAX_EXPRESSION_COST:,} copies of the payload; "
                "use fewer nested lists, projections and pipes, and a literal separator in join"
            )
    except (JMESPathError, RecursionError):
        raise InputError(
            f"'{expression}' is not JMESPath; put \"double quotes\" around a key with a dash, "
            "colon or space, 'single quotes' around text and `backticks` around a number"
        ) from None
    return expression


def _validate_expression_node(node: Any) -> None:
    """Reject expressions that compile but would never match an alarm."""
    if not isinstance(node, dict):
        return
    children = node["children"]
    if node["type"] == "function_expression":
        functions = Functions.FUNCTION_TABLE
        if node["value"] not in functions:
            raise InputError(
                f"unknown function '{node['value']}'{format_suggestion(node['value'], functions)}"
            )
    if node["type"] == "comparator" and all(child["type"] == "field" for child in children):
        word = children[1]["value"]
        literal = f"`{word}`" if word in ("true", "false", "null") else f"'{word}'"
        raise InputError(
            f"this compares with a field named {word}; write {literal} for the value, "
            f"or @.{word} for the field"
        )
    for child in children:
        _validate_expression_node(child)


def _estimate_expression_cost(node: Any) -> float:
    """Return a bound on the work and the result size of `node`, as a multiple of its input size."""
    if not isinstance(node, dict):
        return 1
    children = node["children"]
    costs = [_estimate_expression_cost(child) for child in children] or [1]
    match node["type"], node.get("value"):
        case "literal", list() | dict() as value:
            return str(value).count(",") + 1
        case "function_expression", "join" if children:
            is_literal = children[0]["type"] == "literal"
            return sum(costs) * (len(str(children[0]["value"])) + 1) if is_literal else math.inf
        case "function_expression", "to_string":
            return 2 * sum(costs)  # each quote gains a backslash
        case "function_expression", "map" | "sort_by" | "min_by" | "max_by":
            return math.prod(costs)
        case "pipe" | "subexpression" | "index_expression" | "projection" | "value_projection", _:
            return math.prod(costs)
        case "filter_projection", _:
            return costs[0] * (sum(costs[1:]) - 1)
        case "slice", _:
            return 1
    return sum(costs)


def _parse_time_of_day(value: Any) -> float:
    text = _parse_text(value).strip().casefold()
    if match := re.fullmatch(r"(\d{1,2})(?::([0-5]\d))?(?::([0-5]\d))? ?([ap]m)?", text):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
        if match[4] and 1 <= hours <= 12:
            return (hours % 12 + 12 * (match[4] == "pm")) * 3600 + minutes * 60 + seconds
        if match[2] and not match[4] and (hours, minutes, seconds) <= (24, 0, 0):
            return hours % 24 * 3600 + minutes * 60 + seconds
    raise InputError(f"'{text}' is not a time of day; use a format such as 23:00 or 06:30")


def _parse_timezone(value: Any) -> str:
    import zoneinfo

    name = _parse_text(value)
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = format_suggestion(name, sorted(zoneinfo.available_timezones()))
        raise InputError(f"unknown time zone '{name}'{hint}") from None
    return name


def _parse_event_terms(value: Any) -> tuple[tuple[str, str | None], ...]:
    terms: list[tuple[str, str | None]] = []
    for item in ensure_list(value):
        if isinstance(item, dict):
            terms += [
                (cause, _parse_text(state))
                for cause, states in item.items()
                for state in ensure_list(states)
            ]
        else:
            terms.append((_parse_text(item), None))
    if not terms:
        raise InputError("expected at least one cause")
    return tuple(terms)


def _create_validator(parse: Callable[[Any], Any], input_type: Any) -> PlainValidator:
    return PlainValidator(parse, json_schema_input_type=input_type)


def _parse_items(parse: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    if not (items := ensure_list(value)):
        raise InputError("the list is empty; add a value or remove the key")
    return tuple(map(parse, items))


def _create_list_validator(parse: Callable[[Any], Any], input_type: Any) -> PlainValidator:
    """Accept one value or a list of values, and return a tuple."""
    return _create_validator(partial(_parse_items, parse), input_type | list[input_type])


def _create_match_list_validator(parse: Callable[[str], str]) -> PlainValidator:
    """Accept values to match. Reject `a, b` without brackets, which YAML reads as one value."""

    def parse_match_list(value: Any) -> tuple[str, ...]:
        if isinstance(value, str) and "," in value:
            raise InputError("put a list in [brackets], or write ['a, b'] for one value")
        return _parse_items(lambda item: parse(_parse_text(item)), value)

    return _create_validator(parse_match_list, Scalar | list[Scalar])


_Number = float | str
_Term = str | dict[str, Scalar | list[Scalar]]

Name = Annotated[str, _create_validator(_parse_name, str)]
Text = Annotated[str, _create_validator(_parse_text, str)]
DisplayText = Annotated[str, _create_validator(_parse_display_text, str)]
SecretUrl = Annotated[SecretStr, _create_validator(_parse_secret_url, str)]
Count = Annotated[int, _create_validator(_parse_count, int)]
Flag = Annotated[bool, _create_validator(_parse_flag, bool)]
Number = Annotated[float, _create_validator(parse_number, _Number)]
Numbers = Annotated[tuple[float, ...], _create_list_validator(parse_number, _Number)]
Probability = Annotated[float, _create_validator(parse_probability, _Number)]
Chances = Annotated[
    float | tuple[float, ...], _create_validator(_parse_distribution, _Number | list[_Number])
]
Duration = Annotated[float, _create_validator(parse_duration, _Number)]
Period = Annotated[float, _create_validator(_parse_period, str)]
DurationOrNever = Annotated[float, _create_validator(_allow_never(parse_duration), _Number)]
IntervalOrNever = Annotated[float, _create_validator(_allow_never(_parse_interval), str)]
Texts = Annotated[tuple[str, ...], _create_list_validator(_parse_text, Scalar)]
Values = Annotated[tuple[str, ...], _create_match_list_validator(normalize_text)]
ContextValues = Annotated[tuple[str, ...], _create_match_list_validator(normalize_context_value)]
TableRow = Annotated[CptRow, _create_validator(_parse_table_row, list[Scalar | list[_Number]])]
Topic = Annotated[str, _create_validator(_parse_topic, str)]
Topics = Annotated[tuple[str, ...], _create_list_validator(_parse_topic, str)]
Entity = Annotated[str, _create_validator(entities.parse_entity_id, str)]
Entities = Annotated[tuple[str, ...], _create_list_validator(entities.parse_entity_id, str)]
Attribute = Annotated[str, _create_validator(entities.parse_attribute_name, str)]
Service = Annotated[str, _create_validator(entities.parse_service_name, str)]
Expression = Annotated[str, _create_validator(_parse_expression, str)]
TimesOfDay = Annotated[tuple[float, ...], _create_list_validator(_parse_time_of_day, str)]
Timezone = Annotated[str, _create_validator(_parse_timezone, str)]
EventTerms = Annotated[
    tuple[tuple[str, str | None], ...], _create_validator(_parse_event_terms, _Term | list[_Term])
]
AnyCase = BeforeValidator(normalize_text)
