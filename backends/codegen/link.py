"""Copying, from the runtime and one target, just the definitions that a model reaches."""

import ast
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

# In the order they are embedded: what one needs as it is loaded comes before it.
RUNTIME = (
    "arrays",
    "precision",
    "inputs",
    "paulis",
    "operators",
    "tape",
    "conditions",
    "evolution",
    "preparation",
    "simplify",
    "schedule",
    "synthesis",
    "euler",
    "observables",
    "shots",
    "plan",
)
_MODEL_IMPORTS = "from itertools import combinations"


@dataclass(frozen=True)
class Definition:
    section: str
    text: str
    mentions: frozenset[str]


@dataclass(frozen=True)
class Library:
    definitions: dict[str, Definition]
    imports: dict[str, tuple[str, str]]
    """Each imported name's module, which is empty for a plain `import`, and its text in the statement."""

    def reached(self, roots: Iterable[str]) -> set[str]:
        """The roots and every name that their definitions mention, at any depth."""
        found, pending = set[str](), set(roots)
        while pending:
            found.add(name := pending.pop())
            pending |= self.definitions[name].mentions - found if name in self.definitions else set()
        return found

    def import_lines(self, names: set[str]) -> list[str]:
        by_module = defaultdict(list)
        for module, text in sorted(entry for name, entry in self.imports.items() if name in names):
            by_module[module].append(text)
        lines = [f"import {text}" for text in by_module.pop("", [])]
        lines += [f"from {module} import {', '.join(texts)}" for module, texts in by_module.items()]
        standard = [line for line in lines if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
        return [*standard, "", *(line for line in lines if line not in standard)]

    def sections(self, names: set[str]) -> Iterator[str]:
        """The definitions of those names, each section under its heading."""
        section = ""
        for definition in (d for name, d in self.definitions.items() if name in names):
            heading = f"# {definition.section}\n\n\n" if definition.section != section else ""
            section = definition.section
            yield heading + definition.text


@cache
def library(target: str) -> Library:
    found = Library({}, {})
    paths = [*(f"portable/{name}.py" for name in RUNTIME), f"backends/targets/{target}.py"]
    for source in (_MODEL_IMPORTS, *(files("eqc").joinpath(p).read_text("utf-8") for p in paths)):
        _add_module(found, source)
    return found


def _add_module(found: Library, source: str) -> None:
    tree, lines = ast.parse(source), source.splitlines()
    section, start = (ast.get_docstring(tree) or "").partition("\n")[0], 0
    for node, following in zip(tree.body, [*tree.body[1:], None], strict=True):
        # A definition takes along the comments above it and the docstring below it.
        is_documented = isinstance(following, ast.Expr)
        end = (following if following and is_documented else node).end_lineno or 0
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = node.module or "" if isinstance(node, ast.ImportFrom) else ""
            if not module.startswith("eqc"):
                found.imports.update({a.asname or a.name: (module, ast.unparse(a)) for a in node.names})
        elif (name := _defined_name(node)) not in (None, "MODEL"):
            assert name and name not in found.definitions, f"the runtime defines {name} twice"
            text = "\n".join(lines[start:end]).strip("\n")
            found.definitions[name] = Definition(section, text, globals_of(text))
        start = end


def _defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
            return name
    return None


def globals_of(text: str) -> frozenset[str]:
    """The module-level names that some code binds or reads: a local of the same name does not count."""
    names, pending = set(), [symtable.symtable(text, "runtime", "exec")]
    while pending:
        table = pending.pop()
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
        pending += table.get_children()
    return frozenset(names)
