"""Finding a spec's names among a file's columns."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from eqc.data.names import key, loose_key, split_unit
from eqc.data.numbers import NumberReader
from eqc.data.records import POSITIONS, Records, is_blank, quoted
from eqc.data.units import ratio, size_of
from eqc.diagnostics import Diagnostic, EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.frontend.schema_data import SHIPPED

_MOST_LISTED = 20


class Columns:
    """One file as one spec sees it. It remembers which columns are taken, and what to tell the user."""

    def __init__(self, spec: Spec, records: Records) -> None:
        self.spec, self.records = spec, records
        self.taken: set[str] = set()
        self.notes: list[Diagnostic] = []
        self.units = dict(spec.data.units)
        self.stated_forces = ""
        """The file's own unit of force, if the model takes its unit of energy from the file too."""

    def find(self, name: str, synonyms: Sequence[str] = ()) -> str | None:
        """The column for `name`: the one that `data.columns` gives, or else the closest that is free."""
        mapped = self.spec.data.columns.get(name)
        if mapped is False:
            return None
        tiers = self._matches(mapped, ()) if mapped else []
        if not tiers:
            # Inputs need not be called in a new file what they were called in training.
            if mapped and name not in self.spec.program.inputs:
                raise self.missing(name)
            tiers = self._matches(name, synonyms)
        if not tiers:
            return None
        closest, *others = tiers
        if len(closest) > 1:
            raise EqcError(
                f"{self.records.name}: any of {', '.join(map(quoted, closest))} could be '{name}'",
                help=choose(name, closest[0]),
            )
        if others and not mapped and name not in self.spec.program.inputs:
            title = f"'{name}' is read from {quoted(closest[0])}, not from {quoted(others[0][0])}"
            self.warn(title, choose(name, others[0][0]))
        return self.take(closest[0])

    def _matches(self, name: str, synonyms: Sequence[str]) -> list[list[str]]:
        tests: list[Callable[[str], bool]] = [
            lambda column: column == name,
            lambda column: key(column) == key(name),
            lambda column: key(name) in (loose_key(column), key(split_unit(column)[0])),
            *(lambda column, s=s: s in (key(column), loose_key(column)) for s in synonyms),
        ]
        # A column that bears another of the spec's names is that one's.
        inputs = () if name == POSITIONS else self.spec.program.inputs
        reserved = {*inputs, *self.spec.program.outputs, *self.spec.data.columns.values()} - {name}
        tiers: dict[int, list[str]] = {}
        for column in self.records.names:
            tier = next((k for k, test in enumerate(tests) if test(column)), None)
            if tier == 0 or (tier and column not in self.taken and column not in reserved):
                tiers.setdefault(tier, []).append(column)
        return [tiers[tier] for tier in sorted(tiers)]

    def take(self, column: str) -> str:
        if column in self.records.unusable:
            raise EqcError(f"{self.records.name}: {quoted(column)} {self.records.unusable[column]}")
        self.taken.add(column)
        return column

    @property
    def free(self) -> list[str]:
        return [column for column in self.records.columns if column not in self.taken]

    def values(self, column: str) -> Sequence[Any]:
        return self.records.columns[column]

    def numbers(self, column: str) -> NumberReader:
        return NumberReader(self.records, column, self.spec.data.decimal, self.taken)

    def missing(self, name: str, help: str = "") -> EqcError:
        wanted = self.spec.data.columns.get(name) or name
        names = [column for column in self.records.names if column]
        holding = [column for column in names if key(wanted) in key(column).split("_")]
        near = holding[0] if holding else did_you_mean(wanted, names).removeprefix("did you mean '")[:-2]
        listed = ", ".join(map(quoted, names[:_MOST_LISTED])) + (", ..." if names[_MOST_LISTED:] else "")
        return EqcError(
            f"{self.records.name} has no column for '{wanted}'",
            help=help or choose(name, near or "COLUMN"),
            notes=(f"it has: {listed}",) if names else (),
        )

    def warn(self, title: str, help: str = "", severity: Literal["warning", "note"] = "warning") -> None:
        self.notes.append(Diagnostic(f"{self.records.name}: {title}", help=help, severity=severity))

    def stated_unit(self, column: str, *keys: str) -> str:
        """The unit that the file itself gives a column: in its heading, or under one of these keys."""
        for other, values in self.records.columns.items():
            if key(other) in (f"{key(column)}_unit", f"{key(column)}_units", *keys):
                stated = sorted({str(value).strip() for value in values if not is_blank(value)})
                if len(stated) > 1:
                    raise EqcError(f"{self.records.name}: {quoted(other)} mixes {' and '.join(stated[:2])}")
                return stated[0] if stated else ""
        return split_unit(column)[1]

    def adopt_unit(self, output: str, stated: str) -> None:
        """Give the output the unit that the file states, unless the spec insists on another."""
        declared = self.spec.data.units.get(output)
        if not declared or (
            ratio(stated, declared) not in (None, 1) and _describes_shipped_file(self.spec, output)
        ):
            self.units[output] = stated

    def conversion(self, column: str, stated: str, wanted: str | None) -> float:
        """The factor from the unit that the file states to the one that the model works in."""
        if not stated or not wanted:
            return 1.0
        factor = ratio(stated, wanted)
        if factor is None and size_of(stated) and size_of(wanted):
            raise EqcError(f"{self.records.name}: {quoted(column)} is in {stated}, but must be in {wanted}")
        if factor is None:
            self.warn(
                f"{quoted(column)} is taken to be in {wanted}: eqc cannot convert from {quoted(stated)}"
            )
        elif factor != 1:
            self.warn(f"{quoted(column)} is converted from {stated} to {wanted}", severity="note")
        return factor or 1.0


def _describes_shipped_file(spec: Spec, output: str) -> bool:
    """An example's units are those of its own data, unless its outputs have a physical scale."""
    written, file = spec.locate("data", "units", output), spec.locate("data", "file")
    shipped = (spec.data.file or "").startswith(SHIPPED)
    return shipped and written.source == file.source and spec.train.scaling != "none"


def choose(name: str, column: str) -> str:
    return f'name the column in the spec\'s data section, or with --set data.columns.{name}="{column}"'
