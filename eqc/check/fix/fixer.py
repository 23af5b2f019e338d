"""Applying a spec's repairs one after another, and keeping only a text that has passed the check again."""

import difflib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from eqc.check.explain.ordering import Ordering, untried_orderings
from eqc.check.explain.tying import Tying
from eqc.check.fix.edits import CannotWrite, Edit, SpecText
from eqc.check.fix.ordering import sorted_loops
from eqc.check.fix.ties import ways_to_tie
from eqc.check.report import Repair, Report
from eqc.diagnostics import Diagnostic, EqcError, Source
from eqc.files import Destination
from eqc.frontend.load import SUFFIXES, Spec, build_spec, examples, read_source, read_tree
from eqc.frontend.tree import Tree

Check = Callable[[Spec], Report]

_MOST_STEPS = 30


@dataclass(frozen=True)
class Fix:
    """A spec's file before and after its repairs, with the report on the latter."""

    before: SpecText
    after: SpecText
    report: Report
    repaired: tuple[str, ...] = ()
    """The symmetries that now hold."""
    notes: tuple[Diagnostic, ...] = ()
    """Why the remaining symmetries are not repaired."""

    def diff(self) -> bytes:
        """A unified diff, as `patch` takes it."""
        old, new = (text.stored.encode().splitlines(keepends=True) for text in (self.before, self.after))
        name = os.fsencode(self.before.name)
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
        unended = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith((b"\n", b"\r")) else line + unended for line in lines)

    def write(self) -> None:
        """Whole or not at all."""
        path = Path(self.before.name)
        if any(path.samefile(example) for known in examples().values() for example in known.parent.iterdir()):
            help = f"fix a copy of it, which `eqc examples {path.stem}` makes"
            raise EqcError(f"{path.stem} is a shipped example, which eqc never changes", help=help)
        if not os.access(path, os.W_OK):
            raise EqcError(f"cannot write {path}: permission denied", help="--diff shows the repair")
        with Destination(path, force=True).draft() as draft:
            draft.write_bytes(self.after.stored.encode())
            shutil.copymode(path, draft)
            if path.read_bytes() != self.before.stored.encode():
                raise EqcError(f"{path} changed while it was being checked, so it is left as it is")


def fixed(spec: Spec, report: Report, check: Check, others: Iterable[str] = ()) -> Fix:
    """`report` is what `check` says of a spec from a file. Nothing is written.

    Specs that extend it keep loading, if they lie in its folder or are among the `others`.
    """
    text = SpecText(spec.source.name, Path(spec.source.name).read_bytes().decode(errors="replace"))
    fixer = _Fixer(check, list(_heirs(Path(text.name), others)))
    first = best = current = _Version(text, spec, report)
    for _ in range(_MOST_STEPS):
        if not (following := next(fixer.following(current), None)):
            break
        current = following
        # A repair may take several steps, of which only the last makes its symmetry hold.
        if _holding(current.report) > _holding(best.report) and fixer.suits_defaults(first, current):
            best = current
    repaired = tuple(name for name in report.symmetries if name in _holding(best.report) - _holding(report))
    return Fix(text, best.text, best.report, repaired, tuple(fixer.notes(best.report)))


def _heirs(base: Path, others: Iterable[str]) -> Iterator[Tree]:
    """The specs beside `base`, or among the `others`, that extend it."""
    beside = (path for suffix in SUFFIXES for path in base.parent.glob(f"*{suffix}"))
    for path in {*beside, *map(Path, others)}:
        with suppress(EqcError):
            source = read_source(path)
            if "extends" in source.text and base.resolve() in build_spec(source).bases:
                yield read_tree(source)


@dataclass(frozen=True)
class _Version:
    text: SpecText
    spec: Spec
    report: Report


def _holding(report: Report) -> set[str]:
    return {name for name, verdict in report.symmetries.items() if verdict.holds}


@dataclass
class _Fixer:
    check: Check
    heirs: Sequence[Tree]
    bases: dict[str, Source] = field(default_factory=dict)
    """By symmetry, another file that its repair would change."""

    def following(self, version: _Version) -> Iterator[_Version]:
        """The versions with a step of some repair, in which all that held still holds."""
        for name, verdict in version.report.symmetries.items():
            if verdict.holds is not False:
                continue
            for repair in [verdict.repair] if verdict.repair else untried_orderings(version.spec.program):
                with suppress(CannotWrite, EqcError):
                    text, spec = self._step(version, name, repair)
                    report = self.check(spec)
                    helps = verdict.repair or report.symmetries[name].repair or name in _holding(report)
                    if helps and _holding(report) >= _holding(version.report):
                        yield _Version(text, spec, report)

    def _step(self, version: _Version, name: str, repair: Repair) -> tuple[SpecText, Spec]:
        """Write a repair, with at most one tie for each table. The next check proposes any others again."""
        text, spec = version.text, version.spec
        if isinstance(repair, Ordering):
            return self._written(text, spec, name, [partial(sorted_loops, spec, repair)])
        assert isinstance(repair, Tying)
        changed = set[str | None]()
        for tie in repair.ties:
            if not changed & {tie.param.name, tie.other}:
                text, spec = self._written(text, spec, name, ways_to_tie(spec, tie, self.heirs))
                changed.add(tie.param.name)
        return text, spec

    def _written(
        self, text: SpecText, spec: Spec, name: str, ways: Sequence[Callable[[], Iterable[Edit]]]
    ) -> tuple[SpecText, Spec]:
        """Apply the first of the `ways` that edits only this file and gives a spec that loads."""
        for way in ways:
            with suppress(CannotWrite, EqcError):
                edits = list(way())
                for source in {edit.span.source for edit in edits} - {spec.source}:
                    self.bases[name] = source
                if (new := text.edited(edits)) != text:
                    if spec.overrides:
                        build_spec(new.source)
                    return new, build_spec(new.source, spec.overrides)
        raise CannotWrite

    def suits_defaults(self, first: _Version, version: _Version) -> bool:
        """A repair that was found under `--set` may not spoil the spec as it is written."""
        if not first.spec.overrides:
            return True
        try:
            before, after = (self.check(build_spec(each.text.source)) for each in (first, version))
        except EqcError:
            return False
        return _holding(after) >= _holding(before)

    def notes(self, report: Report) -> Iterator[Diagnostic]:
        for name, verdict in report.symmetries.items():
            if verdict.holds is False:
                note = Diagnostic(f"symmetry '{name}' is not fixed", severity="note")
                if not verdict.repair:
                    yield replace(note, label="no tie between weights, and no order of a loop, repairs it")
                elif name in self.bases:
                    help = "name that file too if it is yours, or declare the faulty part anew in this one"
                    yield replace(note, label=f"its repair belongs in {self.bases[name].name}", help=help)
                else:
                    yield replace(
                        note, label="its repair cannot be written in safely", help="make it by hand"
                    )
