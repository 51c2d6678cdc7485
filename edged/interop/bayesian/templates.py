"""Translates a template that tests one entity into JMESPath over that entity's text."""

import ast
import json
import re
from dataclasses import dataclass

from edged.config.fields import MAX_EXPRESSION_LENGTH, ensure_list
from edged.interop.expressions import (
    TemplateTranslationError,
    create_unsupported_error,
    evaluate_constant,
    format_jmespath_literal,
    parse_template,
)

ENTITY_ID = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")
HAS_NO_VALUE = "contains(['unknown', 'unavailable'], @)"
NO_EVIDENCE = "'unavailable'"

_NOT_A_NUMBER = "to_number(@) == `null`"
_OPERATORS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_TRUE_WORDS = {"true", "yes", "on", "enable", "1"}


@dataclass(frozen=True)
class Translation:
    entity: str
    attribute: str | None
    field: str


@dataclass(frozen=True)
class _Term:
    """The JMESPath of a value, and of the condition under which Home Assistant raises an error."""

    value: str
    error_condition: str = ""


def translate_template(template: str) -> Translation:
    translator = _Translator()
    test = translator.translate_test(parse_template(template))
    if len(translator.sources) != 1:
        count = len(translator.sources)
        raise TemplateTranslationError(
            f"the template reads {count} states or attributes instead of one"
        )
    field = (
        f"({test.error_condition}) && {NO_EVIDENCE} || ({test.value})"
        if test.error_condition
        else test.value
    )
    if len(field) > MAX_EXPRESSION_LENGTH:
        raise TemplateTranslationError(
            f"the translation exceeds {MAX_EXPRESSION_LENGTH} characters"
        )
    return Translation(*translator.sources.pop(), field)


class _Translator:
    def __init__(self) -> None:
        self.sources: set[tuple[str, str | None]] = set()

    def translate_test(self, node: ast.expr) -> _Term:
        match node:
            case ast.BoolOp(operator, [first, *rest]):
                term = self.translate_test(first)
                for other in rest:
                    term = _join_terms(
                        term,
                        self.translate_test(other),
                        is_conjunction=isinstance(operator, ast.And),
                    )
                return term
            case ast.UnaryOp(ast.Not(), operand):
                return _negate_term(self.translate_test(operand))
            case ast.IfExp(condition, if_true, if_false) if _is_true(if_true) != _is_true(if_false):
                return (
                    self.translate_test(condition)
                    if _is_true(if_true)
                    else _negate_term(self.translate_test(condition))
                )
            case ast.Compare(left, [operator], [right]):
                return self._translate_comparison(left, operator, right)
            case ast.Compare(left, [lower, upper], [middle, right]):
                low, high = (
                    self._translate_comparison(left, lower, middle),
                    self._translate_comparison(middle, upper, right),
                )
                return _join_terms(low, high, is_conjunction=True)
            case ast.Call(ast.Name("is_state"), [entity, expected], []):
                self._record_source(entity)
                return _build_membership_test(ensure_list(evaluate_constant(expected)))
            case ast.Call(ast.Name("is_state_attr"), [entity, attribute, expected], []):
                self._record_source(entity, attribute)
                return _build_attribute_test(evaluate_constant(expected))
            case ast.Call(ast.Name("has_value"), [entity], []):
                self._record_source(entity)
                return _negate_term(_Term(HAS_NO_VALUE))
        raise create_unsupported_error(node)

    def _translate_comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> _Term:
        if isinstance(operator, ast.NotIn | ast.NotEq):
            opposite = ast.In() if isinstance(operator, ast.NotIn) else ast.Eq()
            return _negate_term(self._translate_comparison(left, opposite, right))
        if isinstance(operator, ast.Eq) and isinstance(left, ast.Constant):
            left, right = right, left
        if isinstance(operator, ast.In) and self._match_state(left):
            if isinstance(expected := evaluate_constant(right), list):
                return _build_membership_test(expected)
        elif isinstance(operator, ast.Eq) and self._match_state(left):
            return _build_membership_test([evaluate_constant(right)])
        elif isinstance(operator, ast.Eq) and self._match_attribute(left):
            return _build_attribute_test(evaluate_constant(right))
        elif symbol := _OPERATORS.get(type(operator)):
            first, second = self._translate_number(left), self._translate_number(right)
            return _Term(
                f"{first.value} {symbol} {second.value}",
                first.error_condition or second.error_condition,
            )
        raise create_unsupported_error(ast.Compare(left, [operator], [right]))

    def _translate_number(self, node: ast.expr) -> _Term:
        match node:
            case ast.BinOp(source, ast.BitOr(), ast.Name("float" | "int" as kind)):
                return self._translate_conversion(source, kind, [])
            case ast.BinOp(
                source, ast.BitOr(), ast.Call(ast.Name("float" | "int" as kind), rest, keywords)
            ) | ast.Call(ast.Name("float" | "int" as kind), [source, *rest], keywords) if len(
                rest + keywords
            ) <= 1 and all(key.arg == "default" for key in keywords):
                return self._translate_conversion(
                    source, kind, [*rest, *(key.value for key in keywords)]
                )
        if self._match_attribute(node):
            return _Term("to_number(@)", _NOT_A_NUMBER)
        if self._match_state(node):
            raise TemplateTranslationError("a state is compared with a number without `| float`")
        if type(number := evaluate_constant(node)) not in (int, float):
            raise create_unsupported_error(node)
        return _Term(format_jmespath_literal(number))

    def _translate_conversion(self, source: ast.expr, kind: str, default: list[ast.expr]) -> _Term:
        if not (self._match_state(source) or self._match_attribute(source)):
            raise create_unsupported_error(source)
        value = "to_number(@)"
        if kind == "int":  # toward zero
            value = (
                f"({value} >= `0` && floor({value}) || {value} < `0` && ceil({value}) || `null`)"
            )
        if default:
            return _Term(f"not_null({value}, {self._translate_number(default[0]).value})")
        return _Term(value, _NOT_A_NUMBER)

    def _match_state(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(ast.Name("states"), [entity], []):
                self._record_source(entity)
            case ast.Attribute(
                ast.Attribute(ast.Attribute(ast.Name("states"), domain), name), "state"
            ):
                self._record_source(ast.Constant(f"{domain}.{name}"))
            case _:
                return False
        return True

    def _match_attribute(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(ast.Name("state_attr"), [entity, attribute], []):
                self._record_source(entity, attribute)
                return True
        return False

    def _record_source(self, entity: ast.expr, attribute: ast.expr | None = None) -> None:
        entity_id = str(evaluate_constant(entity)).lower()
        name = str(evaluate_constant(attribute)) if attribute else None
        if not ENTITY_ID.fullmatch(entity_id):
            raise TemplateTranslationError(f"'{entity_id}' is not an entity id")
        if name is not None and not re.fullmatch(r"[\w -]+", name):
            raise TemplateTranslationError(f"the attribute '{name}' cannot be part of a topic")
        self.sources.add((entity_id, name))


def _is_true(node: ast.expr) -> bool:
    value = evaluate_constant(node)
    return value.strip().lower() in _TRUE_WORDS if isinstance(value, str) else bool(value)


def _build_membership_test(values: list[object]) -> _Term:
    if len(values) == 1:
        return _Term(f"@ == {format_jmespath_literal(values[0])}")
    return _Term(f"contains({format_jmespath_literal(values)}, @)")


def _build_attribute_test(value: object) -> _Term:
    """Test an attribute for `value`. Statestream publishes JSON, so strings are quoted."""
    if type(value) in (int, float):
        return _Term(f"to_number(@) == {format_jmespath_literal(value)}")
    return _build_membership_test([json.dumps(value)])


def _negate_term(term: _Term) -> _Term:
    return _Term(f"!({term.value})", term.error_condition)


def _join_terms(first: _Term, second: _Term, *, is_conjunction: bool) -> _Term:
    error_conditions = [first.error_condition] if first.error_condition else []
    if second.error_condition and second.error_condition != first.error_condition:
        # Jinja short-circuits, so the second term can raise only if it is evaluated.
        reached = first if is_conjunction else _negate_term(first)
        error_conditions.append(f"({reached.value}) && ({second.error_condition})")
    value = f"({first.value}) {'&&' if is_conjunction else '||'} ({second.value})"
    return _Term(value, " || ".join(error_conditions))
