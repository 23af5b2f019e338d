"""Python names for the spec's names, which survive unless the module needs them for something else.

The model is printed twice: with placeholders, to learn which names the generated code itself uses, and then
with names that avoid those.
"""

import keyword
from collections.abc import Set
from dataclasses import dataclass, field

from eqc.backends.codegen.scope import Home


@dataclass
class NameSurvey:
    """Notes the spec's names, and gives a placeholder for each."""

    homes: dict[str, Home] = field(default_factory=dict)
    blocks: dict[tuple[str, int], str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)

    def value(self, name: str, home: Home) -> str:
        self.homes[name] = home
        return self.aliases.setdefault(name, f"_value{len(self.aliases)}")

    def block(self, name: str, variant: int) -> str:
        return self.blocks.setdefault((name, variant), f"_block{len(self.blocks)}")


class PythonNames:
    """A name bound in a function avoids `local`. One bound in the module avoids `shared` too."""

    def __init__(self, survey: NameSurvey, local: Set[str], shared: Set[str]) -> None:
        self._taken = {*local, *shared, *survey.homes}
        self._values: dict[str, str] = {}
        for name, home in survey.homes.items():
            clashes = _is_reserved(name) or name in local or (home == "module" and name in shared)
            self._values[name] = self._fresh(name) if clashes else name
        self._blocks = {
            (name, k): self._fresh(name if k == 1 else f"{name}_{k}") for name, k in survey.blocks
        }

    def _fresh(self, name: str) -> str:
        name = f"v{name}" if name.startswith("_") else name
        while name in self._taken or _is_reserved(name):
            name += "_"
        self._taken.add(name)
        return name

    def value(self, name: str, home: Home) -> str:
        return self._values[name]

    def block(self, name: str, variant: int) -> str:
        return self._blocks[name, variant]


def _is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name.startswith("__")
