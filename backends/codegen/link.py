"""The linker: it copies, from `eqc.portable` and one target, just the definitions that a model reaches."""

import ast
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

_PORTABLE = "eqc.portable."
_MODELS_IMPORTS = {"combinations": "itertools", "run_path": "runpy", "SimpleNamespace": "types"}
_COPIED = (_PORTABLE, "eqc.backends.targets.")


class Snippet(NamedTuple):
    """One top-level definition."""

    module: str
    text: str
    mentions: frozenset[str]
    is_constant: bool


@dataclass
class Library:
    snippets: dict[str, Snippet] = field(default_factory=dict)
    """The definitions by name. A module's come after those of the modules that it imports."""
    imports: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each name from outside eqc, its module (empty for a plain `import`) and its text there."""
    headings: dict[str, str] = field(default_factory=dict)
    """The first line of each module's docstring."""

    def reached(self, roots: Iterable[str]) -> set[str]:
        """The roots and every name that their definitions mention, at any depth."""
        found, pending = set[str](), set(roots)
        while pending:
            name = pending.pop()
            found.add(name)
            if name in self.snippets:
                pending |= self.snippets[name].mentions - found
        return found

    def import_lines(self, names: set[str]) -> list[str]:
        """Imports of those names that come from outside eqc, the standard library first."""
        by_module = defaultdict(list)
        for module, text in sorted(entry for name, entry in self.imports.items() if name in names):
            by_module[module].append(text)
        lines = [f"import {text}" for text in by_module.pop("", [])]
        lines += [f"from {module} import {', '.join(texts)}" for module, texts in by_module.items()]
        standard = [line for line in lines if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
        return [*standard, "", *(line for line in lines if line not in standard)]

    def sections(self, names: set[str]) -> Iterator[str]:
        """For each module, a heading and its definitions of those names."""
        wanted = (snippet for name, snippet in self.snippets.items() if name in names)
        for module, snippets in groupby(wanted, lambda snippet: snippet.module):
            runs = groupby(snippets, lambda snippet: snippet.is_constant)
            texts = (("\n" if constants else "\n\n\n").join(s.text for s in run) for constants, run in runs)
            yield f"# {self.headings[module]}\n" + "\n\n\n".join(texts)

    def add(self, module: str) -> None:
        """Read a module of eqc, and those that it imports. It is read as text, so no SDK is needed."""
        if module in self.headings:
            return
        package, _, stem = module.rpartition(".")
        source = (files(package) / f"{stem}.py").read_text("utf-8")
        tree, lines, start = ast.parse(source), source.splitlines(), 0
        self.headings[module] = (ast.get_docstring(tree) or "").partition("\n")[0]
        for node in tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node)
            elif name := _defined_name(node):
                assert name not in self.snippets, f"{module} defines {name} again"
                # A definition takes along the comments above it.
                text = "\n".join(lines[start : node.end_lineno]).strip("\n")
                is_constant = isinstance(node, ast.Assign | ast.AnnAssign)
                self.snippets[name] = Snippet(module, text, globals_of(text), is_constant)
            start = node.end_lineno or 0

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = node.module or "" if isinstance(node, ast.ImportFrom) else ""
        if module.startswith(_COPIED):
            self.add(module)
        else:
            for alias in node.names:
                name, entry = alias.asname or alias.name, (module, ast.unparse(alias))
                assert self.imports.setdefault(name, entry) == entry, f"{name} is imported from two places"


@cache
def library(target: str | None = None) -> Library:
    """All that a model can reach in `eqc.portable`, and in a target if one is named."""
    found = Library(imports={name: (module, name) for name, module in _MODELS_IMPORTS.items()})
    for file in sorted(file.name for file in files(_PORTABLE.rstrip(".")).iterdir()):
        if file.endswith(".py") and not file.startswith("_"):
            found.add(_PORTABLE + file.removesuffix(".py"))
    if target:
        found.add(f"eqc.backends.targets.{target}")
    return found


def _defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
            return name
    return None


def globals_of(text: str) -> frozenset[str]:
    """The module-level names that some code binds or reads: a local of the same name does not count."""
    names, pending = set(), [symtable.symtable(text, "model.py", "exec")]
    while pending:
        table = pending.pop()
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
        pending += table.get_children()
    return frozenset(names)
