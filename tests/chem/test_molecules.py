"""Molecules from SMILES and SDF."""

import csv

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

from eqc.data.load import load_dataset
from eqc.data.sources import find_data
from eqc.samples.encode import select, stack

RICH = """
inputs:
  mol:
    nodes: {element: [H, C, N, O, F, Cl], atomic_number: 1..17, hydrogens: 0..4, aromatic: 0..1,
            hybridisation: 0..3, hybridization: [s, sp, sp2, sp3], charge: real, in_ring: 0..1}
    edges: {bond: [single, aromatic, double, triple], order: real}
outputs: {y: sum(v.hydrogens for v in mol.nodes)}
"""
RELABEL = "symmetry: {relabel: S(mol.nodes)}\n"


def described(dataset, sample):
    """A graph's bonds, each with the features of its ends, in no particular order."""
    nodes, edges = select(dataset.batch["mol"], sample).values()
    atoms = [tuple(values[k] for values in nodes.values()) for k in range(nodes["_present"].sum())]
    bonds = zip(edges["_present"], edges["bond"], edges["source"], edges["target"], strict=True)
    return sorted(atoms), sorted((kind, *sorted([atoms[a], atoms[b]])) for real, kind, a, b in bonds if real)


def sdf(molecules):
    blocks = (Chem.MolToMolBlock(molecule) + f">  <GAP>  (1)\n{gap}\n\n$$$$\n" for molecule, gap in molecules)
    return "".join(blocks)


def test_the_batch_is_what_samples_written_out_would_give(qm9):
    def atoms(*pairs):
        return [{"outer_electrons": z, "hydrogens": h} for z, h in pairs]

    bonds = [{"source": 0, "target": 1, "bond": "single"}, {"source": 1, "target": 2, "bond": "triple"}]
    graphs = [{"nodes": atoms((4, 4)), "edges": []}, {"nodes": atoms((6, 1), (4, 0), (5, 0)), "edges": bonds}]
    # Enough methane to put the two in different chunks.
    expected = stack(qm9.program, [{"mol": graphs[0]}] * 1024 + [{"mol": graphs[1]}])
    np.testing.assert_equal(load_dataset(qm9, ["C"] * 1024 + ["OC#N"]).batch, expected)


def test_features_by_name(spec):
    graph = select(load_dataset(spec(RICH + RELABEL), ["[NH3+]c1ccoc1C#N"]).batch["mol"], 0)
    assert {name: values.tolist() for name, values in graph["nodes"].items() if name != "_present"} == {
        "element": [2, 1, 1, 1, 3, 1, 1, 2],
        "atomic_number": [7, 6, 6, 6, 8, 6, 6, 7],
        "hydrogens": [3, 0, 1, 1, 0, 0, 0, 0],
        "aromatic": [0, 1, 1, 1, 1, 1, 0, 0],
        "hybridisation": [3, 2, 2, 2, 2, 2, 1, 1],
        "hybridization": [3, 2, 2, 2, 2, 2, 1, 1],
        "charge": [1, 0, 0, 0, 0, 0, 0, 0],
        "in_ring": [0, 1, 1, 1, 1, 1, 0, 0],
    }
    assert sorted(graph["edges"]["order"]) == [1, 1, 1.5, 1.5, 1.5, 1.5, 1.5, 3]


@pytest.mark.parametrize(
    "spellings",
    [
        ["c1ccccc1O", "OC1=CC=CC=C1", "[H]Oc1c([H])cccc1", " C1(O)=CC=CC=C1 "],
        ["N=C(C)O", "[H]/N=C(/C)O", "[H]/N=C(\\C)O"],
        ["O", "[2H]O", "[H]O[H]", "[OH2:1]"],
        ["CC(N)F", "C[C@H](N)F", "C[C@@]([H])(N)F", "C[C@H](N)F |&1:1|"],
        ["C[N+](=O)[O-]", "CN(=O)=O"],
    ],
)
def test_spellings_of_one_molecule_give_one_graph(spec, spellings):
    dataset = load_dataset(spec(RICH + RELABEL), spellings)
    assert all(described(dataset, k) == described(dataset, 0) for k in range(1, len(spellings)))


def test_a_metal_has_the_valence_that_is_written(spec):
    model = spec(
        RICH.replace("Cl]", "Al]").replace("hybridisation: 0..3, hybridization: [s, sp, sp2, sp3], ", "")
    )
    dataset = load_dataset(model, ["CO[AlH3](O)O", "O[Al]([H])([H])([H])(O)OC"])
    assert np.sort(dataset.batch["mol"]["nodes"]["hydrogens"]).tolist() == [[0, 1, 1, 3, 3]] * 2


def test_shipped_molecules_survive_respelling_and_sdf(spec, file):
    with find_data("eqc:qm9_12k.csv").open() as table:
        smiles = [row["smiles"] for row in csv.DictReader(table)][::40]
    molecules = [Chem.AddHs(Chem.MolFromSmiles(text)) for text in smiles]
    respelt = [Chem.MolToRandomSmilesVect(m, 1, randomSeed=1, kekuleSmiles=True)[0] for m in molecules]
    # With no claim of relabelling, even the order of the atoms must agree.
    model = spec(RICH)
    digests = {
        load_dataset(model, x).digest
        for x in (smiles, respelt, file("a.sdf", sdf((m, 0) for m in molecules)))
    }
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("smiles", "expected"),
    [
        ("", "'smiles' is missing"),
        ("C C", "contains ' '"),
        ("CCé", "contains 'é'"),
        ("C1CC", "the SMILES 'C1CC' is invalid"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("O[AlH3](O)OC=[NH]C", "valence for atom # 5 N"),
        ("c1cccc1", "kekulize"),
        ("[H][H]", "no atoms other than hydrogen"),
        ("C*", "no known element"),
        ("CCCl", "unknown element Cl"),
        ("CB", "'outer_electrons' is 3, which is not in 4..7"),
        ("C$C", "'bond' is quadruple"),
        ("C" * 5000, "the limit is 1,000"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_molecule_is_named(qm9, file, refusal, capfd, smiles, expected):
    message = refusal(qm9, file("bad.csv", f"smiles,gap\nC,1\n{smiles},2\n"))
    assert "bad.csv:3, row 2: " in message
    assert expected in message
    assert not capfd.readouterr().err


def test_the_limit_on_a_molecule_follows_the_method(qm9, refusal):
    molecules = ["CC", "C" * 60]
    assert "too large: it has 60 qubits" in refusal(qm9, molecules, method="statevector")
    assert len(load_dataset(qm9, molecules, method="statevector", skip_invalid=True)) == 1
    assert len(load_dataset(qm9, molecules, method="statevector", simulate=False)) == 2
    assert len(load_dataset(qm9, molecules)) == 2


def test_one_outsize_graph_does_not_pad_the_rest(qm9):
    dataset = load_dataset(qm9, ["C"] * 200 + ["C" * 99], simulate=False)
    assert {len(array.values) for array in dataset.stored.inputs["mol"]["nodes"].values()} == {299}


def test_the_spec_says_which_elements_it_knows(variant, refusal):
    assert len(load_dataset(variant("qm9_edu", elements={"mol": "any"}), ["CCl"])) == 1
    assert "unknown element O" in refusal(variant("qm9_edu", elements={"mol": ["C", "N"]}), ["CO"])


def test_a_salt_keeps_all_its_parts_and_is_pointed_out(qm9):
    dataset = load_dataset(qm9, ["[NH4+].CC(=O)[O-]"])
    assert dataset.batch["mol"]["nodes"]["_present"].sum() == 5
    assert "disconnected" in str(dataset.notes[0])


def test_hydrogens_as_nodes(spec):
    dataset = load_dataset(
        spec(RICH + RELABEL + "data: {explicit_hydrogens: true}"), ["O", "[H]O[2H]", "[H][H]"]
    )
    assert dataset.batch["mol"]["nodes"]["_present"].sum(axis=1).tolist() == [3, 3, 2]
    assert described(dataset, 0) == described(dataset, 1)


def test_an_unknown_feature_points_at_the_spec(spec, refusal):
    message = refusal(spec(RICH.replace("in_ring", "in_rings")), ["C"])
    assert "spec.yaml:6" in message
    assert "did you mean 'in_ring'" in message


@pytest.mark.parametrize(
    "text", ["CCO ethyl alcohol\n\nC#N\tcyanide\n", "# two\nCCO\nC#N", "SMILES Name\nCCO a b\nC#N c\n"]
)
def test_smi(qm9, file, text):
    assert load_dataset(qm9, file("a.smi", text)).digest == load_dataset(qm9, ["CCO", "C#N"]).digest


def test_a_list_without_a_header_loses_no_row(qm9, file, refusal):
    assert len(load_dataset(qm9, file("a.txt", "CCO\nC#N\n"))) == 2
    assert "row 1: the SMILES 'structure'" in refusal(qm9, file("a.csv", "structure\nC\n"))


def test_sdf_keeps_labels_with_their_molecules(qm9, file):
    text = sdf((Chem.MolFromSmiles(s), gap) for s, gap in [("C", 1), ("CS", 2), ("CCO", "3,5")])
    dataset = load_dataset(qm9, file("a.sdf", text.replace("\n", "\r\n") + "\n"), skip_invalid=True)
    assert dataset.targets["gap"].tolist() == [1, 3.5]
    assert dataset.batch["mol"]["nodes"]["_present"].sum(axis=1).tolist() == [1, 3]
    assert "molecule 2: it has the unknown element S" in str(dataset.skipped[0])


PER_ATOM = """
inputs:
  mol: {nodes: {atomic_number: 1..118}}
outputs:
  z[v in mol.nodes]: v.atomic_number
"""


@pytest.mark.parametrize("hydrogens", [False, True])
def test_per_atom_values_follow_the_map_numbers(spec, hydrogens):
    rng, molecule = np.random.default_rng(0), Chem.AddHs(Chem.MolFromSmiles("OC(=N)CCl"))
    model = spec(PER_ATOM + f"data: {{explicit_hydrogens: {str(hydrogens).lower()}}}")
    for _ in range(10):
        atoms = [molecule.GetAtomWithIdx(int(k)) for k in rng.permutation(molecule.GetNumAtoms())]
        for number, atom in enumerate(atoms, 1):
            atom.SetAtomMapNum(number)
        labels = [atom.GetAtomicNum() for atom in atoms if hydrogens or atom.GetAtomicNum() > 1]
        for value in (molecule, *Chem.MolToRandomSmilesVect(molecule, 2, randomSeed=1)):
            dataset = load_dataset(model, [{"mol": value, "z": labels}])
            assert dataset.batch["mol"]["nodes"]["atomic_number"].tolist() == [labels]
            assert dataset.targets["z"].tolist() == [labels]


def test_maps_that_leave_atoms_out(spec, refusal):
    def numbers(smiles, settings="{}"):
        batch = load_dataset(spec(f"{PER_ATOM}data: {settings}"), [smiles]).batch
        return batch["mol"]["nodes"]["atomic_number"][0].tolist()

    assert numbers("[OH:1][CH3:0]") == [6, 8]
    assert numbers("[H][O:2][Cl:1]", "{explicit_hydrogens: true}") == [17, 8, 1]
    assert numbers("[OH:2][CH3:1]", "{atom_order: file}") == [8, 6]
    for smiles in ("C[OH:1]", "[CH3:1][OH:1]"):
        assert "data.atom_order=file" in refusal(spec(PER_ATOM), [smiles])
    assert "explicit_hydrogens=true" in refusal(
        spec(PER_ATOM), [{"mol": "[H:3][O:1][Cl:2]", "z": [8, 17, 1]}]
    )


def test_canonical_order_ignores_maps_and_keeps_lone_hydrogens(spec):
    digests = {
        load_dataset(spec(RICH), [s]).digest
        for s in ("CC(N)O", "[CH3:9][CH:1]([NH2:5])[OH:2]", "[OH:7]C(C)N")
    }
    assert len(digests) == 1
    explicit = load_dataset(spec(RICH + "data: {explicit_hydrogens: true}"), ["[H][H]", "[H+].[Cl-]"])
    assert explicit.batch["mol"]["nodes"]["_present"].sum(axis=1).tolist() == [2, 2]


@pytest.mark.parametrize("claims", ["", RELABEL])
@pytest.mark.parametrize("smiles", ["CC |^1:0|", "[H]C([H])C |^1:1|", "CCO |^2:1|", "CO |$a;b$,^1:1|"])
def test_a_radical_is_kept_as_rdkit_reads_it(spec, smiles, claims):
    dataset = load_dataset(spec(RICH + claims), [smiles, Chem.MolFromSmiles(smiles)])
    expected = sorted(atom.GetTotalNumHs() for atom in Chem.MolFromSmiles(smiles).GetAtoms())
    assert sorted(dataset.batch["mol"]["nodes"]["hydrogens"][0]) == expected
    assert described(dataset, 0) == described(dataset, 1)


def test_a_structure_needs_the_positions_of_its_hydrogens(spec, file, refusal):
    model = spec("inputs:\n  g: {nodes: {r: position}}\noutputs:\n  gap: sum(norm(v.r) for v in g.nodes)")
    AllChem.EmbedMolecule(ethanol := Chem.AddHs(Chem.MolFromSmiles("CCO")), randomSeed=1)
    assert load_dataset(model, file("a.sdf", sdf([(ethanol, 1)]))).batch["g"]["nodes"]["r"].shape == (1, 9, 3)
    heavy = file("b.sdf", sdf([(Chem.RemoveHs(ethanol), 1)]))
    assert "6 of the molecule's hydrogens are implicit" in refusal(model, heavy)
