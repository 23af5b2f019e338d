"""Finding a spec's names among a file's columns."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Literal

from eqc.chem.forces import FORCES, STRESS
from eqc.chem.units import ratio, size_of, spelt_out
from eqc.data.names import SYNONYMS, bare_key, is_one_version, key, loose_key, mentions, split_unit
from eqc.data.records import POSITIONS, Records, is_blank
from eqc.diagnostics import Diagnostic, EqcError, closest
from eqc.frontend.load import Spec
from eqc.samples.invalid import quoted

_MOST_LISTED = 20


class Columns:
    """One file as one spec sees it. It remembers which columns are taken, and what to tell the user."""

    def __init__(self, spec: Spec, records: Records, training: bool = False) -> None:
        self.spec, self.records, self.training = spec, records, training
        self.taken: set[str] = set()
        self.sought: set[str] = set()
        """The spec's names that a column was looked for."""
        self.notes: list[Diagnostic] = []
        self.units = dict(spec.data.units)
        self.heading_units: dict[str, set[str]] = {}
        """For each field, the units in the headings of its columns."""
        self.implied_units: dict[str, str] = {}
        """For columns whose file states none."""
        self.stated_length = ""
        self.stated_forces = ""
        """The file's unit of force, if the spec gives no unit of energy and the forces were converted."""

    def find(self, name: str, synonyms: Sequence[str] = ()) -> str | None:
        """The column for `name`: the one that `data.columns` gives, or else the closest that is free."""
        self.sought.add(name)
        mapped = self.spec.data.columns.get(name)
        if mapped is False:
            return None
        wanted = mapped or name
        tiers = self._matches(mapped, ()) if mapped else []
        if not tiers:
            # Inputs and labels need not be called in a new file what they were called in training.
            known = (*self.spec.program.inputs, *self.spec.program.outputs, *self.spec.data.classes, FORCES)
            if mapped and (self.training or name not in (*known, STRESS)):
                raise self.missing(name)
            tiers = self._matches(name, synonyms)
        if not tiers:
            return None
        (column, *rivals), *others = tiers
        exact = _is_spelling(column, wanted)
        if not exact and is_one_version(column) and not self.spec.data.loose_columns:
            rivals += [other for other in self.mentioning(bare_key(column)) if other != column]
        if rivals:
            listed = ", ".join(map(quoted, dict.fromkeys([column, *rivals])))
            raise self.error(f"any of {listed} could be '{name}'", choose(name, column))
        usual = column.casefold() == "smiles" or (self.records.noun == "index" and column in tuple("REFD"))
        if others and not mapped and name not in self.spec.program.inputs:
            for other in chain(*others) if self.training and not self.spec.data.loose_columns else ():
                self._refuse_divided(name, column, other)
            title = f"'{name}' is read from {quoted(column)}, not from {quoted(others[0][0])}"
            self.warn(title, choose(name, others[0][0]))
        elif not exact and (mapped or not usual):
            self.warn(f"'{name}' is read from {quoted(column)}", severity="note")
        return self.take(column)

    def _refuse_divided(self, name: str, column: str, other: str) -> None:
        """Files from two sources, joined into one, may each have their own name for a label."""
        is_general = key(other) in ("label", *SYNONYMS["label"])  # It may well hold something else.
        if is_general or not {column, other} <= self.records.columns.keys():
            return
        for row, (own, its) in enumerate(zip(self.values(column), self.values(other), strict=True)):
            if is_blank(own) and not is_blank(its):
                raise EqcError(
                    f"{self.records.place(row)} has {quoted(other)}, but not {quoted(column)} as others do",
                    help=f"to use both, give them one name in the file; for one, {choose(name, column)}",
                )

    def _matches(self, name: str, synonyms: Sequence[str]) -> list[list[str]]:
        """The columns that could be `name`, in tiers from the exact name to its last synonym."""
        unit, loose = self.units.get(name), self.spec.data.loose_columns
        bare = loose_key if loose else bare_key
        tests: list[Callable[[str], bool]] = [
            lambda column: column == name,
            lambda column: key(column) == key(name),
            lambda column: key(name) in (bare(column), key(split_unit(column)[0])),
            lambda column: bool(unit) and key(column) == key(f"{name} {unit}"),
            *(lambda column, s=s: s in (key(column), bare(column)) for s in synonyms),
        ]
        # A column that has another of the spec's names is reserved for that one.
        inputs = () if name == POSITIONS else self.spec.program.inputs
        reserved = {*inputs, *self.spec.program.outputs, *self.spec.data.columns.values()} - {name}
        tiers: dict[int, list[str]] = {}
        for column in self.records.names:
            tier = next((k for k, test in enumerate(tests) if test(column)), None)
            # The signs in `-logP` and `|dipole|` change the meaning, unlike other punctuation.
            signed = not loose and column.startswith(tuple("-−|∆"))
            if tier == 0 or (tier and not signed and column not in self.taken and column not in reserved):
                tiers.setdefault(tier, []).append(column)
        return [tiers[tier] for tier in sorted(tiers)]

    def mentioning(self, name: str) -> list[str]:
        """The free columns with this in their names, other than those that the spec names elsewhere."""
        program = self.spec.program
        mapped = [column for column in self.spec.data.columns.values() if column]
        claimed = {key(other) for other in (*program.inputs, *program.outputs, *mapped)} - {key(name)}
        found = [column for column in self.free if mentions(column, name)]
        return [column for column in found if claimed.isdisjoint((key(column), bare_key(column)))]

    def refuse_unused_settings(self) -> None:
        for name, column in self.spec.data.columns.items():
            if self.training and column and name not in self.sought:
                raise EqcError(
                    f"{quoted(column)} would not be used: for this model, '{name}' is not read from a column "
                    f"of {self.records.name}",
                    self.spec.locate("data", "columns", name),
                    help=f"remove the setting, or {ignore(name)}",
                )

    def take(self, column: str) -> str:
        if column in self.records.unusable:
            raise self.error(f"{quoted(column)} {self.records.unusable[column]}")
        self.taken.add(column)
        return column

    @property
    def free(self) -> list[str]:
        return [column for column in self.records.columns if column not in self.taken]

    def values(self, column: str) -> Sequence[Any]:
        return self.records.columns[column]

    def missing(self, name: str, help: str = "") -> EqcError:
        wanted = self.spec.data.columns.get(name) or name
        names = [column for column in self.records.names if column]
        holding = [column for column in names if mentions(column, wanted)]
        near = holding[0] if holding else closest(wanted, names)
        if self.training and name in self.spec.headings:
            help = help or f'name the column to predict, as in --target "{near or "COLUMN"}"'
        help = help or choose(self.spec.headings.get(name, name), near or "COLUMN")
        return self.without(f"{self.records.name} has no column for '{wanted}'", help)

    def without(self, title: str, help: str) -> EqcError:
        """An error that lists the columns to choose from."""
        names = [column for column in self.records.names if column]
        listed = ", ".join(map(quoted, names[:_MOST_LISTED])) + (", ..." if names[_MOST_LISTED:] else "")
        return EqcError(title, help=help, notes=(f"it has: {listed}",) if names else ())

    def error(self, title: str, help: str = "") -> EqcError:
        return EqcError(f"{self.records.name}: {title}", help=help)

    def warn(self, title: str, help: str = "", severity: Literal["warning", "note"] = "warning") -> None:
        self.notes.append(Diagnostic(f"{self.records.name}: {title}", help=help, severity=severity))

    def stated_unit(self, field: str, *keys: str) -> str:
        """The unit that the file itself gives a field: under one of these keys, or in its headings."""
        if field in self.records.units:
            return self.records.units[field]
        keys += f"{key(field)}_unit", f"{key(field)}_units"
        stated = self.heading_units.get(field, set())
        if source := next((column for column in self.records.columns if key(column) in keys), None):
            stated = {str(value).strip() for value in self.values(source) if not is_blank(value)}
        if len(stated) > 1:
            raise self.error(f"{quoted(source or field)} mixes {' and '.join(sorted(stated)[:2])}")
        return min(stated, default="" if source else self.implied_units.get(field, ""))

    def length_scale(self, field: str) -> float:
        """The factor from a field of positions to the model's unit of length."""
        if stated := self.stated_unit(field, "r_unit", "length_unit", "length_units"):
            self.stated_length = stated
            self.units.setdefault("length", "Å")
        return self.conversion(field, stated, self.units.get("length"))

    def adopt_unit(self, output: str, stated: str) -> None:
        """Give the output the unit that the file states, unless the spec insists on another."""
        example = self.spec.example_units.get(output)
        # Without scaling, an example's outputs only reach the size of labels in its own unit.
        sized = example and self.spec.train.scaling == "none" and ratio(stated, example)
        self.units.setdefault(output, example if example and sized else stated)

    def conversion(self, column: str, stated: str, wanted: str | None) -> float:
        """The factor from the unit that the file states to the one that the model works in."""
        if not stated or not wanted:
            return 1.0
        factor, shown = ratio(spelt_out(stated, (size_of(wanted) or ("",))[0]), wanted), quoted(column)
        if factor is None and size_of(stated) and size_of(wanted):
            raise self.error(f"{shown} is in {stated}, but must be in {wanted}")
        if factor is None and wanted == "Å" and "length" not in self.spec.data.units:
            help = "name the unit, as with --set data.units.length=bohr"
            raise self.error(f"{shown} is in {quoted(stated)}, which eqc does not know", help)
        if factor is None:
            self.warn(f"{shown} is taken to be in {wanted}: eqc cannot convert from {quoted(stated)}")
        elif factor != 1:
            self.warn(f"{shown} is converted from {stated} to {wanted}", severity="note")
        return factor or 1.0


def _is_spelling(column: str, name: str) -> bool:
    """The same but for case, what separates its words, and a unit."""
    texts = name, column, split_unit(column)[0]
    wanted, *spellings = (re.sub(r"[\s_.]|(?<=\w)-", "", text).casefold() for text in texts)
    return wanted in spellings


def ignore(name: str) -> str:
    return f"go without it on purpose, with --set data.columns.{name}=false"


def choose(name: str, column: str) -> str:
    return f'name the column in the spec\'s data section, or with --set data.columns.{name}="{column}"'
