"""From a path, an example's name or text to a Spec."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from eqc import limits
from eqc.diagnostics import EqcError, Source, Span, did_you_mean
from eqc.frontend.compose import OVERRIDES, extended, overridden, redeclared
from eqc.frontend.fermions import with_fermions_collected
from eqc.frontend.numeric_checks import check_numerically
from eqc.frontend.read_eqc import read_eqc
from eqc.frontend.read_yaml import read_yaml
from eqc.frontend.resolve import resolve_expression, resolve_program
from eqc.frontend.schema import SHIPPED, SHIPPED_UNITS, DataSection, Document, TrainSection, validate
from eqc.frontend.target_columns import Targeted, targeted
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree, entries, follow, plain
from eqc.frontend.twirl_bases import with_twirls
from eqc.interpret.tensor import metered
from eqc.ir.expressions import Expr
from eqc.ir.program import Program
from eqc.run_files import SPEC, is_run

SUFFIXES = (".yaml", ".yml", ".eqc")
_START = "a spec starts with 'eqc: 1' ('eqc 1' in .eqc)"


@dataclass(frozen=True)
class Spec:
    """A Program with its settings. `tree` has `extends` and the overrides applied."""

    program: Program
    data: DataSection
    train: TrainSection
    tree: MapTree
    source: Source
    overrides: Mapping[str, Any]
    bases: tuple[Path, ...]
    """The files that it extends, nearest first."""
    example_units: Mapping[str, str] = field(default_factory=dict)
    """The units taken out of `data.units` because they describe a shipped file that is not in use."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """For each output that `data.targets` names, its column. Predictions and metrics go by that name."""

    @property
    def files(self) -> dict[Path, str]:
        """Its file and its bases, as inputs that no output may replace."""
        return dict.fromkeys((Path(self.source.name), *self.bases), "the spec, or a base of it")

    def locate(self, *path: str | int) -> Span:
        """Where a setting, such as ("data", "file"), or else the nearest entry around it, was written."""
        return follow(self.tree, path)[1].span

    def folder_of(self, *path: str | int) -> Path:
        """What a relative path in a setting starts from: the folder of the file that gives it."""
        return Path(self.locate(*path).source.name).parent

    def expression(self, *path: str | int, names: Mapping[str, Expr]) -> Expr:
        """A setting as a classical expression over the spec's names, which `names` add to and shadow."""
        return resolve_expression(_targeted(self.tree).tree, follow(self.tree, path)[1], names)

    def inferred(self, measure: str) -> list[str]:
        """The names that `data.infer` gives this measure of the data."""
        return [name for name, own in self.data.infer.items() if own == measure]

    def redeclaring(self, section: str, values: Mapping[str, Any]) -> "Spec":
        """The spec with other values for these `constants` or `sets`."""
        if not values:
            return self
        tree = redeclared(self.tree, section, values)
        return replace(self, tree=tree, program=_program(_targeted(tree).tree, self.program.name))

    def setting(self, values: Mapping[str, Any]) -> "Spec":
        """The spec with other values for these dotted settings."""
        if not values:
            return self
        tree = overridden(self.tree, values)
        resolved, data, train, headings = _targeted(tree)
        program = _program(resolved, self.program.name) if headings or self.headings else self.program
        return replace(self, program=program, data=data, train=train, tree=tree, headings=headings)

    def for_other_data(self) -> "Spec":
        """The spec without any units that were written beside a shipped file, and describe only that.

        A spec that infers something from its data is written for any file, and so are its units.
        """
        if self.data.infer:
            return self
        written = {
            name: self.locate("data", "units", name).source
            for name, unit in self.data.units.items()
            if SHIPPED_UNITS.get(name) == unit
        }
        dropped = {name: SHIPPED_UNITS[name] for name in written if _names_shipped_file(written[name])}
        if not dropped:
            return self
        kept = {name: unit for name, unit in self.data.units.items() if name not in dropped}
        removed = [f"data.units.{name}" for name in dropped] if kept else ["data.units"]
        tree = overridden(self.tree, dict.fromkeys(removed))
        return replace(
            self, tree=tree, data=self.data.model_copy(update={"units": kept}), example_units=dropped
        )

    def to_yaml(self) -> str:
        """The resolved spec as one self-contained file."""
        yaml, text = YAML(), io.StringIO()
        yaml.indent(mapping=2, sequence=4, offset=2)
        yaml.width = limits.SPEC_BYTES
        yaml.dump({"eqc": 1, "name": self.program.name} | _as_written(self.tree), text)
        return text.getvalue()


def examples() -> dict[str, Path]:
    """The shipped specs by name. One in both spellings is listed in YAML."""
    paths = sorted(Path(str(files("eqc.specs"))).iterdir())
    return {path.stem: path for path in paths if path.suffix in SUFFIXES}


def find_spec(given: str | Path, folder: Path = Path()) -> Path:
    """A local file, or else the shipped example of that name."""
    path, shipped = folder / given, examples()
    if path.is_file():
        return path
    if str(given) in shipped:
        return shipped[str(given)]
    if path.is_dir():
        raise EqcError(f"{path} is a folder, not a spec")
    nearby = [str(Path(given).with_name(p.name)) for p in path.parent.glob("*") if p.suffix in SUFFIXES]
    help = did_you_mean(str(given), [*nearby, *shipped]) or "`eqc examples` lists the shipped specs"
    raise EqcError(f"there is no spec '{given}'", help=help)


def read_source(path: Path) -> Source:
    try:
        if path.stat().st_size > limits.SPEC_BYTES:
            raise EqcError(f"{path} is larger than the limit of {limits.SPEC_BYTES:,} bytes for a spec")
        return Source(str(path), path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise EqcError(f"{path} is not UTF-8 text", help="save it as UTF-8") from None
    except OSError as error:
        raise EqcError(f"cannot read {path}: {error.strerror}") from None


def read_tree(source: Source) -> MapTree:
    """One file's own tree, in the spelling that its name says."""
    if len(source.text) > limits.SPEC_BYTES:
        raise EqcError(f"{source.name} is larger than the limit of {limits.SPEC_BYTES:,} bytes for a spec")
    tree = read_eqc(source) if source.name.lower().endswith(".eqc") else read_yaml(source)
    if not isinstance(tree, MapTree) or not tree.entries:
        raise EqcError("this is not an eqc spec", tree.span, help=_START)
    version = tree.get("eqc")
    if version is None:
        raise EqcError("this spec does not give its format version", tree.span, help=_START)
    if isinstance(version, Scalar) and version.text != "1":
        help = "upgrade eqc" if version.text.isdigit() and version.value else _START
        raise EqcError(f"this eqc reads spec format 1, not {version.text}", version.span, help=help)
    return tree


def load_spec(given: str | Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """A spec from a file, or the shipped example of that name."""
    if is_run(given):
        # Commands that take a run would read this folder, so the others must not read an example instead.
        raise EqcError(f"{given} is a run, not a spec", help=f"its spec is {Path(given, SPEC)}")
    path = find_spec(given)
    try:
        return build_spec(read_source(path), overrides)
    except EqcError as error:
        if path.suffix.lower() not in SUFFIXES:
            error.add(f"if {path.name} is data, name a spec or one of `eqc examples`, and add --data {given}")
        raise


def parse_spec(text: str, name: str = "spec.yaml", overrides: Mapping[str, Any] | None = None) -> Spec:
    """A spec from text: YAML, unless `name` ends in .eqc.

    >>> parse_spec("{eqc: 1, constants: {n: 2}}", overrides={"n": 5}).program.constants
    {'n': 5}
    """
    return build_spec(Source(name, text), overrides)


def build_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Spec:
    whole, bases = _with_bases(source, ())
    tree = overridden(whole, overrides or {})
    document = validate(Document, tree)
    if given := [name for name in overrides or () if document.data and name in document.data.infer]:
        tree = overridden(tree, dict.fromkeys(f"data.infer.{name}" for name in given))
        document = validate(Document, tree)
    resolved, data, train, headings = _targeted(tree, document)
    program = _program(resolved, document.name or _name_from_file(source.name))
    spec = Spec(program, data, train, tree, source, dict(overrides or {}), bases, headings=headings)
    for name, measure in data.infer.items():
        is_set = measure in ("elements", "targets")
        kind, declared = ("set", program.sets) if is_set else ("constant", program.constants)
        if name not in declared:
            help = did_you_mean(name, declared) or "declare it, with a value for use without data"
            raise EqcError(f"there is no {kind} '{name}'", spec.locate("data", "infer", name), help=help)
    return spec if (data.file or "").startswith(SHIPPED) else spec.for_other_data()


def _targeted(tree: MapTree, document: Document | None = None) -> Targeted:
    document = document or validate(Document, tree)
    return targeted(tree, document.data or DataSection(), document.train or TrainSection())


def _program(tree: MapTree, name: str) -> Program:
    with metered():
        program = with_twirls(resolve_program(tree, name))
        program = with_fermions_collected(program)
        check_numerically(program)
    return program


@lru_cache(maxsize=16)
def _names_shipped_file(source: Source) -> bool:
    if source.name == OVERRIDES or not re.search(rf"{SHIPPED}\S", source.text):
        return False
    settings = {key.text: plain(value) for key, value in entries(read_tree(source).get("data"))}
    return str(settings.get("file")).startswith(SHIPPED)


def _as_written(tree: Tree, in_list: bool = False) -> Any:
    """Like `plain`, but a label such as "a b" keeps the quotes that make it one."""
    if isinstance(tree, MapTree):
        return {key.text: _as_written(value) for key, value in tree.entries}
    if isinstance(tree, ListTree):
        return [_as_written(item, in_list=True) for item in tree.items]
    return DoubleQuotedScalarString(tree.text) if in_list and tree.is_quoted else tree.value


def _name_from_file(name: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else "_" for c in Path(name).stem)[:100] or "model"


def _with_bases(source: Source, chain: tuple[Path, ...]) -> tuple[MapTree, tuple[Path, ...]]:
    """The tree laid over all that it extends, and those files. `chain` has the bases met so far."""
    tree, here = read_tree(source), Path(source.name)
    base = tree.get("extends")
    if not isinstance(base, Scalar):
        return tree, chain
    try:
        names = [base.text + suffix for suffix in SUFFIXES]
        beside = [name for name in names if _is_other_file(here.parent / name, here)]
        path = find_spec(beside[0] if beside else base.text, here.parent)
    except EqcError as error:
        raise EqcError(error.diagnostic.title, base.span, help=error.diagnostic.help) from None
    except (OSError, ValueError):
        raise EqcError("this is not a usable file name", base.span) from None
    if path.suffix not in SUFFIXES:
        raise EqcError("a spec can only extend a .yaml or .eqc file", base.span)
    if path.resolve() in chain or len(chain) >= limits.NESTING:
        raise EqcError("these specs extend each other without end", base.span)
    below, chain = _with_bases(read_source(path), (*chain, path.resolve()))
    return extended(below, tree), chain


def _is_other_file(path: Path, here: Path) -> bool:
    # A local water.yaml may extend the shipped `water`.
    return path.is_file() and path.resolve() != here.resolve()
