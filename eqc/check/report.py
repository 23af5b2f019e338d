"""The result of a check: a verdict for each symmetry, as data, text, JSON or HTML."""

from dataclasses import dataclass
from html import escape
from typing import Any

from eqc.check.breaking import Break
from eqc.check.findings import Finding, in_order, short
from eqc.diagnostics import Diagnostic, Span, printable
from eqc.limits import TOLERANCE

EXIT_OK, EXIT_VIOLATED, EXIT_BAD_INPUT, EXIT_UNDECIDED = range(4)
_BREAK_KEYS = ("size", "state", "outputs", "bound")


@dataclass(frozen=True)
class Repair:
    """A change to the spec after which the symmetry holds, in words and as data."""

    text: str
    json: dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    """On one symmetry. `parts` has the state, each encoding, the circuit, the observables and the outputs."""

    name: str
    finding: Finding
    parts: dict[str, Finding]
    samples: int
    trials: int
    diagnostics: tuple[Diagnostic, ...] = ()
    element: str | None = None
    """The group element at which the first diagnostic shows."""
    repair: Repair | None = None
    breaking: Break | None = None

    @property
    def holds(self) -> bool | None:
        return self.finding.holds

    @property
    def residual(self) -> float | None:
        return self.finding.residual

    @property
    def span(self) -> Span | None:
        return self.diagnostics[0].span if self.holds is False and self.diagnostics else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def to_json(self) -> dict[str, Any]:
        return {
            **_finding_json(self.finding),
            **_place_json(self.span),
            "parts": {part: _finding_json(finding) for part, finding in self.parts.items()},
            "samples": self.samples,
            "trials": self.trials,
            "element": self.element,
            "message": "\n\n".join(map(str, self.diagnostics)) or None,
            "repair": self.repair and {"text": " ".join(self.repair.text.split()), **self.repair.json},
            "break": self.breaking and {key: getattr(self.breaking, key) for key in _BREAK_KEYS},
        }


@dataclass(frozen=True, repr=False)
class Report:
    """It is true if every symmetry holds, and prints as a table followed by the diagnostics."""

    name: str
    """The spec's path, or the model's name."""
    seed: int
    symmetries: dict[str, Verdict]
    warnings: tuple[Diagnostic, ...] = ()
    conditions: tuple[str, ...] = ()
    """What it was checked on, such as "random weights"."""

    @property
    def ok(self) -> bool:
        """Whether every symmetry holds. An undecided one does not."""
        return self.exit_code == EXIT_OK

    @property
    def exit_code(self) -> int:
        verdicts = [verdict.holds for verdict in self.symmetries.values()]
        return EXIT_VIOLATED if False in verdicts else EXIT_UNDECIDED if None in verdicts else EXIT_OK

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*(d for verdict in self.symmetries.values() for d in verdict.diagnostics), *self.warnings]

    def to_json(self) -> dict[str, Any]:
        """As plain dicts and lists, ready for `json.dumps`."""
        return {
            "ok": self.ok,
            "spec": self.name,
            "seed": self.seed,
            "checked_on": list(self.conditions),
            "symmetries": {name: verdict.to_json() for name, verdict in self.symmetries.items()},
            "warnings": [diagnostic_json(warning) for warning in self.warnings],
        }

    def __bool__(self) -> bool:
        # Without this, `assert model.check()` could never fail.
        return self.ok

    def summary(self) -> str:
        """The table of verdicts, without the diagnostics."""
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows if self.symmetries]
        text = "\n".join([self._heading(), *lines, *(f"  {line}" for line in self._breaks())])
        return printable(text)

    def __str__(self) -> str:
        return "\n\n".join([self.summary(), *map(str, self.diagnostics)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        header, *rows = ([escape(cell) for cell in row] for row in self._table())
        table = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
        table += [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows]
        notes = [f"<pre>{escape(str(text))}</pre>" for text in (*self._breaks(), *self.diagnostics)]
        return f"<div><p>{escape(self._heading())}</p><table>{''.join(table)}</table>{''.join(notes)}</div>"

    def _heading(self) -> str:
        outcome = {EXIT_OK: "ok", EXIT_VIOLATED: "VIOLATED", EXIT_UNDECIDED: "UNDECIDED"}[self.exit_code]
        conditions = ", ".join([*self.conditions, f"seed {self.seed}", f"tolerance {short(TOLERANCE)}"])
        return f"{self.name}: {outcome} ({conditions})"

    def _table(self) -> list[list[str]]:
        """A row for each symmetry, and a column with the largest residual of each part."""
        parts = in_order({part: None for verdict in self.symmetries.values() for part in verdict.parts})
        words = {True: "holds", False: "VIOLATED", None: "UNDECIDED"}
        rows = [
            [name, words[v.holds], *(_cell(v.parts.get(part)) for part in parts), v.finding.evidence]
            for name, v in self.symmetries.items()
        ]
        return [["symmetry", "verdict", *parts, "evidence"], *rows]

    def _breaks(self) -> list[str]:
        return [f"{name}: {v.breaking}" for name, v in self.symmetries.items() if v.breaking]


def _cell(finding: Finding | None) -> str:
    if finding is None or finding.holds is None:
        return "?" if finding else "-"
    if finding.residual is None:
        return "implied"
    return f"{finding.residual:.2g}" + ("" if finding.holds else " FAILS")


def _finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "holds": finding.holds,
        "residual": finding.residual,
        "tolerance": finding.tolerance,
        "evidence": finding.evidence,
    }


def diagnostic_json(diagnostic: Diagnostic) -> dict[str, Any]:
    return {"title": diagnostic.title, **_place_json(diagnostic.span), "message": str(diagnostic)}


def _place_json(span: Span | None) -> dict[str, Any]:
    return {"file": span and span.source.name, "line": span and span.line, "column": span and span.column}
