"""The names that files give to things, and how they are compared with a spec's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from eqc.chem.forces import is_spatial
from eqc.chem.units import size_of
from eqc.data.records import POSITIONS
from eqc.frontend.load import Spec

SYNONYMS = {
    "energy": ("e", "energies"),
    "forces": ("f", "force"),
    "gradient": ("gradients",),
    "dipole": ("d", "dipoles", "dipole_moment"),
    POSITIONS: ("r", "pos", "position", "coords", "coordinates", "xyz"),
    "numbers": ("z", "atomic_numbers", "nuclear_charges", "species", "symbols", "elements"),
    "smiles": ("mol", "molecule"),
    "label": ("labels", "target", "targets", "y", "class"),
}
ELEMENT_NAMES = ("numbers", *SYNONYMS["numbers"])

# These mark a column as the labels, as in `REF_energy`.
_MARKS = frozenset(("ref", "true", "target", "label"))
# These name one version of a quantity, which will do only where the file has no other.
_VERSIONS = frozenset(("reference", "measured", "total", "dft", "qm"))
_DOUBTFUL = frozenset(("potential", "homo", "lumo", "canonical", "isomeric", "rdkit", "string"))
# Such words are harmless only in these names: `rdkit_smiles` is a SMILES, but `rdkit_logp` is an estimate.
_FULL_NAMES = re.compile(
    r"potential_(energy|energies)|homo_lumo_(gap)|(gap)_homo_lumo"
    r"|(?:(?:canonical|isomeric|rdkit)_)*(smiles)(?:_(?:canonical|isomeric|rdkit|string))*"
)
_UNIT_WORD = re.compile(
    r"(?:[fpnµμumcdkMGT]?(?:m|g|s|A|K|mol|M|Hz|N|Pa|J|W|C|V|T|L|l|eV|cal|Da|bar|rad|Ω)"
    r"|(?i:log(?:10)?|ln|per|units?|deg(?:rees?)?|radians?|kelvin|celsius|sec(?:onds?)?|min|atm|amu|ppm|a\.?u\.?)"
    r"|h|e|°[CF]?|%|1)"
)
_FULL_WIDTH = str.maketrans("（）［］", "()[]")
_UNIT_SUFFIX = re.compile(r"(.*\S)\s*[(\[]\s*((?:1/)?[^\W\d_][^()\[\]]*)[)\]]\s*")
# Without brackets, only units that no name would end in by chance: `carbon_a` is not in ångströms.
_BARE_ENERGY_UNIT = re.compile(r"(?i)(.*[^\s_/])[\s_/]{1,3}(m?ev|hartree|k(?:cal|j)[_ /]?(?:per[_ ])?mol)")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without its case and punctuation: `Board[0]`, `board 0` and `board0` are all `board_0`."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", normalize("NFKC", name).casefold()))


def split_unit(name: str) -> tuple[str, str]:
    """A heading without its unit, and the unit.

    >>> split_unit("gap (eV)"), split_unit("gap_eV"), split_unit("energy (HOMO)")
    (('gap', 'eV'), ('gap', 'eV'), ('energy (HOMO)', ''))
    """
    if match := _BARE_ENERGY_UNIT.fullmatch(name):
        return match[1], re.sub(r"(?i)[_ /]?(per[_ ])?mol$", "/mol", match[2])
    match = _UNIT_SUFFIX.fullmatch(name.translate(_FULL_WIDTH))
    return (match[1], match[2].strip()) if match and is_unit(match[2].strip()) else (name, "")


def is_unit(text: str) -> bool:
    """True of `eV` and `mol/L`, but not of text that changes a meaning: `HOMO`, `predicted`, `eV/atom`."""
    words = re.split(r"(?:\^?-?[23]|\^?-1)?(?:[\s/*·:]+|$)", normalize("NFKC", text).replace("−", "-"))
    return bool(size_of(text)) or all(_UNIT_WORD.fullmatch(word) or size_of(word) for word in words if word)


def bare_key(name: str) -> str:
    """The key without a unit in brackets and without qualifiers: `energy` for `REF_energy (eV)`."""
    bare = "_".join(word for word in _words(name) if word not in _MARKS and word not in _VERSIONS)
    full = _FULL_NAMES.fullmatch(bare)
    return full[full.lastindex or 0] if full else bare


def loose_key(name: str) -> str:
    """Under `data.loose_columns`: also without any brackets, and words that may well change the meaning."""
    bracketed = _UNIT_SUFFIX.fullmatch(name)
    words = _words(bracketed[1] if bracketed else name)
    return "_".join(word for word in words if word not in _MARKS | _VERSIONS | _DOUBTFUL)


def _words(name: str) -> list[str]:
    return key(split_unit(name)[0]).split("_")


def is_one_version(name: str) -> bool:
    """True of `dft_energy` and `total_energy`, which name one version of a quantity."""
    return not _VERSIONS.isdisjoint(_words(name))


def mentions(column: str, name: str) -> bool:
    """True of `scf_energy` and `energy`, but not of `energy_unit`."""
    return f"_{key(name)}_" in f"_{key(column)}_" and not key(column).endswith(("_unit", "_units"))


def means(name: str, meaning: str) -> bool:
    """Whether this is a usual name for `meaning`, a key of `SYNONYMS`."""
    return bare_key(name) in (meaning, *SYNONYMS[meaning])


@dataclass(frozen=True)
class Expected:
    """The little that a reader needs to know of the spec."""

    keys: frozenset[str]
    """Of the columns that the spec could use. They tell a table's header from a title above it."""
    bare: str
    """The column for a value that comes without a name, such as a graph alone on its line."""
    spatial: bool
    graph: bool

    @classmethod
    def by(cls, spec: Spec) -> "Expected":
        program, data = spec.program, spec.data
        mapped = [column for column in data.columns.values() if column]
        names = [*program.inputs, *program.outputs, *data.classes, *mapped, "split"]
        names += ["smiles", *SYNONYMS["smiles"]] if program.graphs else []
        bare = next(iter(program.graphs or program.inputs), "value")
        return cls(frozenset(map(key, names)), bare, is_spatial(program), bool(program.graphs))

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the cells name a column, or an entry of one."""
        return sum(
            not self.keys.isdisjoint((key(cell), bare_key(cell), re.sub(r"(_\d+|_[xyz])+$", "", key(cell))))
            for cell in cells
            if len(cell) < 200
        )
