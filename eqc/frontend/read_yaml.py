"""YAML text to a tree."""

import re
import warnings
from dataclasses import replace
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.reader import ReaderError

from eqc import limits
from eqc.diagnostics import EqcError, Source, Span
from eqc.frontend.tree import ListTree, Scalar, Tree, mapping

_CORE = "tag:yaml.org,2002:"
_TYPED = {_CORE + name for name in ("int", "float", "bool", "null")}
_UNTYPED = {_CORE + name for name in ("str", "timestamp", "merge", "value", "seq", "map")}
_IN_FLOW = "inside [...] and {...}, YAML splits at commas and brackets: use block style, or put it in quotes"


def read_yaml(source: Source, start: int = 0, end: int | None = None) -> Tree:
    """The document in a source, or in part of one."""
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Text pasted from a web page is indented with no-break spaces, which YAML takes for letters.
            root = yaml.compose(source.text[start:end].replace("\u00a0", " "))
    except MarkedYAMLError as error:
        raise _syntax_error(error, source, start) from None
    except ReaderError as error:
        at = start + error.position
        raise EqcError("this character is not allowed in YAML", Span(source, at, at + 1)) from None
    except RecursionError:
        raise EqcError(f"{source.name} nests deeper than {limits.NESTING} levels") from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise EqcError(f"{source.name} is not valid YAML: {error}") from None
    if root is None:
        return Scalar("", None, Span(source, start, start))
    return _Converter(yaml, source, start).convert(root, 0)


def _syntax_error(error: MarkedYAMLError, source: Source, offset: int) -> EqcError:
    at = offset + (error.problem_mark or error.context_mark).index
    span = Span(source, at, at + 1)
    problem = str(error.problem or error.context)
    line = source.text[at - span.column + 1 :].partition("\n")[0]
    if re.match(r" *\t", line) or span.text == "\t":
        help = "YAML does not allow tabs here: use spaces"
    elif "flow" in str(error.context) or re.search(r":\s+\[", line):
        help = _IN_FLOW
    elif "mapping values" in problem:
        help = "check the indentation, and that the line above ends in ':' if it opens a block"
    else:
        help = "check the indentation, and put text that starts with a symbol in quotes"
    return EqcError("this is not valid YAML", span, problem, help)


def _as_item(tree: Tree) -> Tree:
    """In a list, these words are labels, whatever YAML takes them for."""
    if isinstance(tree, Scalar) and tree.text in ("null", "Null", "NULL", "TRUE", "FALSE"):
        return replace(tree, value=tree.text)
    return tree


class _Converter:
    def __init__(self, yaml: YAML, source: Source, offset: int) -> None:
        self.yaml, self.source, self.offset = yaml, source, offset
        self.nodes = self.characters = 0

    def convert(self, node: Any, depth: int, in_flow: bool = False) -> Tree:
        span = Span(self.source, self.offset + node.start_mark.index, self.offset + node.end_mark.index)
        self._charge(node, depth, span)
        if str(node.tag) not in _TYPED | _UNTYPED:
            raise EqcError(f"the YAML tag {node.tag} means nothing in a spec", span)
        if isinstance(node, ScalarNode):
            return self._scalar(node, span, in_flow)
        flow = bool(node.flow_style)
        if not isinstance(node, MappingNode):
            return ListTree(tuple(_as_item(self.convert(item, depth + 1, flow)) for item in node.value), span)
        found = []
        for key_node, value_node in node.value:
            key = self.convert(key_node, depth + 1, flow)
            if not isinstance(key, Scalar):
                raise EqcError("a key must be plain text", key.span, help=_IN_FLOW)
            found.append((key, self.convert(value_node, depth + 1, flow)))
        return mapping(found, span)

    def _charge(self, node: Any, depth: int, span: Span) -> None:
        self.nodes += 1
        self.characters += len(node.value)
        if depth > limits.NESTING:
            raise EqcError(f"the spec nests deeper than {limits.NESTING} levels", span)
        if self.nodes > limits.TREE_NODES or self.characters > 2 * limits.SPEC_BYTES:
            raise EqcError("the spec is too large once its YAML aliases are expanded", span)

    def _scalar(self, node: Any, span: Span, in_flow: bool) -> Scalar:
        text = node.value
        if in_flow and not node.style and text.count("(") > text.count(")"):
            raise EqcError("YAML splits this at the comma", span, "the ')' is cut off", _IN_FLOW)
        if str(node.tag) not in _TYPED:
            return Scalar(text, text, span)
        try:
            return Scalar(text, self.yaml.constructor.construct_object(node), span)
        except (ValueError, KeyError, IndexError):
            raise EqcError("this is not a number that YAML can read", span) from None
