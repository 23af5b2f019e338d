"""Features of atoms and bonds, and above all stereochemistry, however a molecule is written."""

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

from eqc.chem.molecules import MoleculeGraphs, PackedMolecule

SPEC = """
inputs:
  mol:
    nodes: {atomic_number: 1..118, chirality: -1..1, rings: real, ring_size: real, acidic: 0..1, basic: 0..1,
            partial_charge: real, logp: real, refractivity: real, polar_area: real,
            hybridisation: [sp2, sp3, other]}
    edges: {geometry: -1..1, bond: [single, double, other]}
outputs: {y: sum(v.chirality for v in mol.nodes)}
"""
RELABEL = "symmetry: {relabel: S(mol.nodes)}\n"
# The signs follow from the names: R and E are 1, S and Z are -1.
NAMED = {
    "L-alanine (S)": ("N[C@@H](C)C(=O)O", [-1], []),
    "L-cysteine (R)": ("N[C@@H](CS)C(=O)O", [1], []),
    "meso-tartaric acid": ("OC(=O)[C@H](O)[C@H](O)C(=O)O", [-1, 1], []),
    "cis-1,4-dimethylcyclohexane (1s,4s)": ("C[C@H]1CC[C@@H](C)CC1", [-1, -1], []),
    "fumaric acid (E)": ("OC(=O)/C=C/C(=O)O", [], [1]),
    "maleic acid (Z)": (r"OC(=O)/C=C\C(=O)O", [], [-1]),
    "(2E,4Z)-hexadiene": (r"C/C=C/C=C\C", [], [-1, 1]),
    "no stereocentre": ("C[C@H](C)O", [], []),
    "an amine that inverts": ("C[N@](CC)CCO", [], []),
    "no geometry": ("C/C(C)=C/C", [], []),
}


@pytest.fixture
def graphs(spec):
    def of(text=SPEC + RELABEL):
        loaded = spec(text)
        return MoleculeGraphs(loaded, loaded.program.graphs["mol"])

    return of


def signs(graph):
    parts = (("nodes", "chirality"), ("edges", "geometry"))
    return [sorted(item[name] for item in graph[part] if item[name]) for part, name in parts]


def spellings(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    with_hydrogens = Chem.AddHs(molecule)
    yield from (smiles, molecule, with_hydrogens)
    for form in (molecule, with_hydrogens):
        yield from Chem.MolToRandomSmilesVect(form, 4, randomSeed=1)
    AllChem.EmbedMolecule(with_hydrogens, randomSeed=1)
    for form in (molecule, with_hydrogens):  # as an SDF has it: drawn with wedges, and in space
        yield PackedMolecule(Chem.MolFromMolBlock(Chem.MolToMolBlock(form), sanitize=False).ToBinary())


@pytest.mark.parametrize("claim", [RELABEL, ""], ids=["as written", "renumbered"])
def test_descriptors_are_those_of_the_name_in_every_spelling(graphs, claim):
    read = graphs(SPEC + claim)
    for name, (smiles, *expected) in NAMED.items():
        for spelling in spellings(smiles):
            assert signs(read(spelling)) == expected, (name, spelling)


@pytest.mark.parametrize(
    "smiles", ["CC(N)C(=O)O", "CC=CC", "C[C@H]([2H])O", "[13CH3][C@H](C)O", "[CH3:1][C@H]([CH3:2])O"]
)
def test_what_is_left_open_or_rests_on_isotopes_has_no_descriptor(graphs, smiles):
    assert signs(graphs()(smiles)) == [[], []]


@pytest.mark.parametrize(
    "smiles",
    ["C12C3C4C1C5C2C3C45", "CN1CCC(CC1)c1nnn[nH]1.Cl", "C[Hg]c1ccccc1C(=O)[O-].[Na+]", "CC[Se]CCO", "[U]"],
)
def test_no_feature_depends_on_the_order_of_the_atoms(graphs, smiles):
    def table(spelling):
        rows = [[x for x in node.values() if not isinstance(x, str)] for node in graphs()(spelling)["nodes"]]
        return sorted(np.round(rows, 6).tolist())

    assert np.isfinite(table(smiles)).all()
    for spelling in Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 3, randomSeed=2):
        assert table(spelling) == table(smiles)


def test_acids_bases_and_rings(graphs):
    nodes = graphs()("NCC(=O)NC1(C(=O)O)CC1c1ccc(N)cc1O")["nodes"]
    assert [k for k, node in enumerate(nodes) if node["basic"]] == [0]  # neither the amide nor the aniline
    assert [k for k, node in enumerate(nodes) if node["acidic"]] == [8]  # not the phenol
    assert [(nodes[k]["rings"], nodes[k]["ring_size"]) for k in (0, 5, 11)] == [(0, 0), (1, 3), (1, 6)]


def test_the_label_other_takes_the_rest(graphs):
    graph = graphs()("N#C[Pt]<-N")
    assert [edge["bond"] for edge in graph["edges"]] == ["other", "single", "other"]
    assert graph["nodes"][0]["hybridisation"] == "other"
