"""Translates a discovery `value_template` into `field`, `alarm_when` and `clear_when`."""

import ast
from typing import Any

from edged.config.values import normalize_text
from edged.interop.expressions import (
    TemplateTranslationError,
    create_unsupported_error,
    evaluate_constant,
    format_jmespath_key,
    format_jmespath_literal,
    parse_template,
)

_IGNORED_FILTERS = {"default", "is_defined", "float", "int", "round", "lower", "upper", "string"}
_OPERATORS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.NotEq: "!="}


def translate_value_template(template: str | None) -> dict[str, Any]:
    """Translate a template that selects a value from the payload, perhaps only if it is valid."""
    match node := parse_template(template or "{{ value }}"):
        case ast.IfExp(guard, value, fallback) if _is_placeholder(fallback):
            conditions = _translate_guard(guard)
            where = {"where": " && ".join(conditions)} if conditions else {}
            return _build_field_keys(value) | where
    return _build_field_keys(node)


def _is_placeholder(node: ast.expr) -> bool:
    try:
        return normalize_text(evaluate_constant(node)) in ("", "none", "unknown", "unavailable")
    except TemplateTranslationError:
        return False


def _translate_guard(guard: ast.expr) -> list[str]:
    """Return the JMESPath conditions of a test that a value is a number in a range."""
    match guard:
        case ast.BoolOp(ast.And(), operands):
            return [condition for operand in operands for condition in _translate_guard(operand)]
        case ast.Call(ast.Name("is_number")) | ast.BinOp(_, ast.BitOr(), ast.Name("is_number")):
            return []  # edged checks this itself
        case ast.Compare(_, [ast.Is()], [ast.Name("defined" | "number")]):
            return []
        case ast.Compare(left, operators, others) if all(type(o) in _OPERATORS for o in operators):
            terms = [_translate_number(node) for node in (left, *others)]
            return [
                f"{terms[index]} {_OPERATORS[type(operator)]} {terms[index + 1]}"
                for index, operator in enumerate(operators)
            ]
    raise create_unsupported_error(guard)


def _translate_number(node: ast.expr) -> str:
    if isinstance(node, ast.Constant | ast.UnaryOp):
        if not isinstance(number := evaluate_constant(node), int | float):
            raise create_unsupported_error(node)
        return format_jmespath_literal(number)
    return f"to_number({_translate_path(node).removeprefix('.') or '@'})"


def translate_binary_template(
    template: str | None, payload_on: object, payload_off: object
) -> dict[str, Any]:
    """Translate a template whose output is `payload_on` in alarm and `payload_off` otherwise."""
    on_text, off_text = normalize_text(payload_on), normalize_text(payload_off)
    match node := parse_template(template or "{{ value }}"):
        case ast.IfExp(test, if_true, if_false):
            outputs = [
                normalize_text(evaluate_constant(if_true)),
                normalize_text(evaluate_constant(if_false)),
            ]
            if sorted(outputs) != sorted([on_text, off_text]):
                raise TemplateTranslationError("its outputs are not payload_on and payload_off")
            return _translate_test(test, is_alarm=outputs[0] == on_text)
        case ast.Compare() | ast.UnaryOp(ast.Not()) if {on_text, off_text} == {"true", "false"}:
            return _translate_test(node, is_alarm=on_text == "true")
    return {**_build_field_keys(node), "alarm_when": [payload_on], "clear_when": [payload_off]}


def is_constant_template(template: str | None) -> bool:
    try:
        evaluate_constant(parse_template(template or "{{ value }}"))
    except TemplateTranslationError:
        return False
    return True


def _translate_test(test: ast.expr, *, is_alarm: bool) -> dict[str, Any]:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _translate_test(operand, is_alarm=not is_alarm)
        case ast.Compare(value, [ast.Gt() | ast.Lt() as operator], [limit]) if is_alarm:
            side = "above" if isinstance(operator, ast.Gt) else "below"
            return {**_build_field_keys(value), side: evaluate_constant(limit)}
        case ast.Compare(
            value, [ast.Eq() | ast.In() | ast.NotEq() | ast.NotIn() as operator], [other]
        ):
            expected = evaluate_constant(other)
            values = expected if isinstance(expected, list) else [expected]
            if None in values:
                raise create_unsupported_error(test)
            if is_alarm == isinstance(operator, ast.Eq | ast.In):
                return {**_build_field_keys(value), "alarm_when": values}
            return {**_build_field_keys(value), "clear_when": values}
    truthy, falsy = [True, 1], [False, 0]
    alarm, clear = (truthy, falsy) if is_alarm else (falsy, truthy)
    return {**_build_field_keys(test), "alarm_when": alarm, "clear_when": clear}


def _build_field_keys(node: ast.expr) -> dict[str, Any]:
    path = _translate_path(node).removeprefix(".")
    return {"field": path} if path else {}


def _translate_path(node: ast.expr) -> str:
    match node:
        case ast.Name("value" | "value_json"):
            return ""
        case ast.BinOp(value, ast.BitOr(), ast.Name(name) | ast.Call(ast.Name(name))) if (
            name in _IGNORED_FILTERS
        ):
            return _translate_path(value)
        case (
            ast.Attribute(parent, key)
            | ast.Subscript(parent, ast.Constant(str() as key))
            | ast.Call(ast.Attribute(parent, "get"), [ast.Constant(str() as key), *_])
        ):
            return f"{_translate_path(parent)}.{format_jmespath_key(key)}"
        case ast.Subscript(parent, ast.Constant(int() as index)):
            return f"{_translate_path(parent)}[{index}]"
    raise create_unsupported_error(node)
