"""Many reports at once, in the forms that CI systems read."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from eqc.check.report import EXIT_BAD_INPUT, EXIT_OK, EXIT_UNDECIDED, EXIT_VIOLATED, Report, diagnostic_json
from eqc.diagnostics import Diagnostic, printable

Results = Mapping[str, Report | Diagnostic]
"""For each spec its report, or why it could not be checked."""

_IN_MESSAGE, _IN_PROPERTY = "%\n", "%\n:,"
"""The characters that a workflow command has to escape."""


def exit_code(results: Results) -> int:
    return worst(
        result.exit_code if isinstance(result, Report) else EXIT_BAD_INPUT for result in results.values()
    )


def worst(codes: Iterable[int]) -> int:
    return min(codes, key=(EXIT_BAD_INPUT, EXIT_VIOLATED, EXIT_UNDECIDED, EXIT_OK).index, default=EXIT_OK)


def as_json(result: Report | Diagnostic) -> dict[str, Any]:
    if isinstance(result, Report):
        return result.to_json()
    return {"ok": False, "symmetries": {}, "error": diagnostic_json(result)}


def as_junit(results: Results) -> bytes:
    """A suite for each spec, and a case for each symmetry. An undecided one is an error, never a pass."""
    suites = ElementTree.Element("testsuites", name="eqc check")
    for name, result in results.items():
        suite = ElementTree.SubElement(suites, "testsuite", name=printable(name))
        cases: list[tuple[str, bool | None, tuple[Diagnostic, ...]]]
        if isinstance(result, Report):
            cases = [(v.name, v.holds, v.diagnostics) for v in result.symmetries.values()]
        else:
            cases = [("spec", None, (result,))]
        for title, holds, diagnostics in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=printable(name), name=printable(title))
            if not holds:
                kind = "error" if holds is None else "failure"
                fault = ElementTree.SubElement(case, kind, message=printable(diagnostics[0].title))
                fault.text = printable("\n\n".join(map(str, diagnostics)))
                if span := diagnostics[0].span:
                    case.attrib |= {"file": printable(span.source.name), "line": str(span.line)}
        if isinstance(result, Report):
            ElementTree.SubElement(suite, "system-out").text = printable(str(result))
    for element in (suites, *suites):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error"}
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in counted.items()}
    ElementTree.indent(suites)
    document: bytes = ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def annotations(name: str, result: Report | Diagnostic) -> Iterator[str]:
    """GitHub Actions workflow commands, which mark the faulty lines in a pull request."""
    for diagnostic in result.diagnostics if isinstance(result, Report) else [result]:
        span, properties = diagnostic.span, {"file": _in_workspace(name)}
        if span:
            properties = {"file": _in_workspace(span.source.name), "line": str(span.line)}
            properties["col"] = str(span.column)
            if "\n" not in span.text:
                properties["endColumn"] = str(span.column + len(span.text))
        properties["title"] = diagnostic.title
        listed = ",".join(f"{key}={_escaped(value, _IN_PROPERTY)}" for key, value in properties.items())
        lines = [diagnostic.label or diagnostic.title, diagnostic.help, *diagnostic.notes]
        level = "notice" if diagnostic.severity == "note" else diagnostic.severity
        message = _escaped("\n".join(filter(None, lines)), _IN_MESSAGE)
        yield f"::{level} {listed}::{message}"


def _in_workspace(file: str) -> str:
    """GitHub looks for an annotation's file from the root of the checkout, wherever the step ran."""
    path, root = Path(file).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else Path(file)).as_posix()


def _escaped(text: str, special: str) -> str:
    return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))
