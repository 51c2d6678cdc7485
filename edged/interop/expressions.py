"""Parses Home Assistant templates and formats JMESPath, for discovery and the Bayesian importer.

The Jinja expressions that can be translated are also Python syntax (a filter parses as `|`), so
`ast` parses them. No template is executed.
"""

import ast
import json
import re
import warnings

MAX_TEMPLATE_LENGTH = 2000
MAX_NODE_COUNT = 300  # bounds the recursion depth of the translators

_OUTPUT = re.compile(r"\{\{[-+]?(.*?)-?\}\}", re.DOTALL)
_TAG = re.compile(r"\{%[-+]?(.*?)-?%\}", re.DOTALL)
_JINJA_CONSTANTS = {"true": True, "false": False, "none": None}


class TemplateTranslationError(Exception):
    """The template uses an unsupported construct, which the message names."""


def parse_template(template: str) -> ast.expr:
    """Parse a template of the form `{{ … }}` or `{% if … %}…{% else %}…{% endif %}`."""
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise TemplateTranslationError(f"the template exceeds {MAX_TEMPLATE_LENGTH} characters")
    parts = [part.strip() for part in _TAG.split(template)]
    match parts:
        case [output] if _OUTPUT.fullmatch(output):
            return _parse_output(output)
        case ["", test, if_true, "else", if_false, "endif", ""] if re.match(r"if\b", test):
            return ast.IfExp(
                _parse_expression(test[2:]), _parse_output(if_true), _parse_output(if_false)
            )
        case ["", test, if_true, "endif", ""] if re.match(r"if\b", test):
            return ast.IfExp(_parse_expression(test[2:]), _parse_output(if_true), _parse_output(""))
    raise TemplateTranslationError("only a single expression or if-else is supported")


def evaluate_constant(node: ast.expr) -> object:
    match node:
        case ast.Constant(str() | int() | float() | None):
            return node.value
        case ast.Name(name) if name in _JINJA_CONSTANTS:
            return _JINJA_CONSTANTS[name]
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [evaluate_constant(item) for item in items]
    raise create_unsupported_error(node)


def create_unsupported_error(node: ast.expr) -> TemplateTranslationError:
    return TemplateTranslationError(f"`{ast.unparse(node)}` is not supported")


def format_jmespath_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key)


def format_jmespath_literal(value: object) -> str:
    if isinstance(value, str) and not {"'", "\\"} & set(value):
        return f"'{value}'"
    if isinstance(value, list) and value:
        return f"[{', '.join(map(format_jmespath_literal, value))}]"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "`" + json.dumps(value).replace("`", "\\`") + "`"


def _parse_output(text: str) -> ast.expr:
    match = _OUTPUT.fullmatch(text)
    if match is None and "{{" in text:
        raise TemplateTranslationError("the template mixes text and expressions")
    return _parse_expression(match[1]) if match else ast.Constant(text)


def _parse_expression(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({source}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise TemplateTranslationError("the expression syntax is not supported") from None
    if sum(1 for _ in ast.walk(tree)) > MAX_NODE_COUNT:
        raise TemplateTranslationError(f"the expression exceeds {MAX_NODE_COUNT} syntax nodes")
    return tree
