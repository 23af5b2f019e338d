"""Files as data sets and quantum-chemistry programs write them."""

import gzip

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.build import bulk, molecule
from rdkit import Chem

from eqc.data.load import load_dataset
from eqc.data.names import Expected
from eqc.data.readers.formats import read_records, source_files

QM9 = """3
gdb 1\t800.0\t440.0\t280.0\t1.85\t6.3\t-0.29\t0.07\t0.36\t19.0\t2.1*^-2\t-76.40\t-76.41\t-76.42\t-76.43\t6.0\t
O\t1.5*^-6\t0.0\t0.119\t-0.58
H\t0.0\t0.763\t-0.477\t0.29
H\t0.0\t-0.763\t-0.477\t0.29
1670.0\t3800.0\t3900.0
O\tO\t
InChI=1S/H2O/h1H2\tInChI=1S/H2O/h1H2
"""
PLACED = """
inputs: {mol: {nodes: {element: [H, C, O], r: position}}}
outputs:
  U0: sum(norm(v.r) for v in mol.nodes)
  zpve: sum(norm(v.r) for v in mol.nodes)
  charges[v in mol.nodes]: norm(v.r)
"""
ATOMS = "O 0 0 0.119\nH 0 0.763 -0.477\nH 0 -0.763 -0.477\n"
SPAN = """
inputs: {mol: {nodes: {element: [H, C, O, Cu], r: position}}}
outputs: {y: sum(norm(v.r) for v in mol.nodes)}
symmetry: {atoms: S(mol.nodes)}
data: {ignore_cell: true}
"""


def test_qm9_gives_smiles_positions_and_properties(qm9, spec, variant, file):
    path = file("dsgdb9nsd_000001.xyz", QM9)
    dataset = load_dataset(qm9, path)
    assert (dataset.targets["gap"].tolist(), dataset.units["gap"]) == ([0.36], "hartree")
    assert dataset.batch["mol"]["nodes"]["hydrogens"].tolist() == [[2]]
    placed = load_dataset(spec(PLACED), path)
    assert placed.batch["mol"]["nodes"]["r"][0, 0].tolist() == [1.5e-6, 0, 0.119]
    assert {name: labels[0].tolist() for name, labels in placed.targets.items()} == {
        "U0": -76.4,
        "zpve": 0.021,
        "charges": [-0.58, 0.29, 0.29],
    }
    by_distance = spec(
        "inputs: {g: {edges: {distance: real}}}\noutputs: {y: sum(e.distance for e in g.edges)}"
    )
    lengths = load_dataset(by_distance, path, labels=False).batch["g"]["edges"]["distance"]
    assert lengths.max() == pytest.approx(2 * 0.763)
    converted = load_dataset(variant("qm9_edu", units={"gap": "eV"}), path)
    assert converted.targets["gap"] == pytest.approx([0.36 * units.Hartree])


def test_qm9_as_a_folder_or_joined(qm9, file, tmp_path, refusal):
    texts = {k: QM9.replace("0.36", f"0.{k}").replace("\nO\tO", f"\n{'C' * k}\tO") for k in (2, 9, 11)}
    paths = [file(f"m{k}.xyz", text) for k, text in texts.items()]
    file("._m2.xyz", b"\xff")
    file("readme.txt", "Three molecules")
    assert source_files(tmp_path) == paths
    dataset = load_dataset(qm9, tmp_path)
    assert dataset.targets["gap"].tolist() == [0.2, 0.9, 0.11]
    assert dataset.batch["mol"]["nodes"]["_present"].sum(axis=1).tolist() == [2, 9, 11]
    file("m9.xyz", texts[9][: texts[9].index("InChI")])
    assert "m9.xyz:1, frame 2: a QM9 molecule ends with" in refusal(qm9, tmp_path)
    assert load_dataset(qm9, tmp_path, skip_invalid=True).targets["gap"].tolist() == [0.2, 0.11]
    assert load_dataset(qm9, file("all.xyz", "\n".join(texts.values()))).digest == dataset.digest
    (tmp_path / "empty").mkdir()
    assert "no .npy or .xyz files" in refusal(qm9, tmp_path / "empty")


@pytest.mark.parametrize(
    "title",
    [
        " energy: -5.071 gnorm: 0.0004 xtb: 6.6.1 (8d0f1dd)",
        "Coordinates from ORCA-job my water E -5.071",
        "# ORCA AIMD Position Step 3, t=1.50 fs, E_Pot=-5.071 Hartree, Unit is Angstrom",
        "step = 3, E = -5.071 Hartree",
        "energy=-5.071 Ha time=1.5 fs",
    ],
)
def test_an_energy_in_a_title_is_in_hartree(variant, file, title):
    dataset = load_dataset(variant("water", units={"energy": "eV"}), file("a.xyz", f"3\n{title}\n{ATOMS}"))
    assert dataset.targets["energy"] == pytest.approx([-5.071 * units.Hartree])


@pytest.mark.parametrize("title", ["   -5.071", "  -5.071  0.33  !CONF1", "water\tEnergy:  -5.071"])
def test_a_bare_number_is_an_energy_only_on_request(water, variant, file, refusal, title):
    path = file("crest_conformers.xyz", f"3\n{title}\n{ATOMS}")
    assert "--set data.columns.energy=title_number" in refusal(water, path)
    assert len(load_dataset(water, path, labels=False)) == 1
    named = variant("water", columns={"energy": "title_number"}, units={"energy": "hartree"})
    assert load_dataset(named, path).targets["energy"].tolist() == [-5.071]


def sdf(titles=("m0", "m1", "m2")):
    blocks = (Chem.MolToMolBlock(Chem.MolFromSmiles("C" * (k + 1))) for k in range(len(titles)))
    return "".join(f"{title}{block}$$$$\n" for title, block in zip(titles, blocks, strict=True))


def gaps_by_size(dataset):
    sizes = dataset.batch["mol"]["nodes"]["_present"].sum(axis=1)
    return dict(zip(sizes.tolist(), dataset.targets["gap"].tolist(), strict=True))


@pytest.mark.parametrize(
    ("titles", "table"),
    [
        (("m0", "m1", "m2"), "mol_id,gap\nm0,1\nm1,2\nm2,3\n"),
        (("m0", "m1", "m2"), "gap;compound\n3,0;m2\n9;m7\n1;m0\n2;m1\n"),
        (("7", "8", "9"), "id,gap\n9,3\n8,2\n7,1\n"),
        (("3", "2", "1"), "gap\n1\n2\n3\n"),
        (("a", "a", "b"), "name,gap\na,1\na,2\nb,3\n"),
        (("", "", ""), "smiles,gap\nC,1\nC=C,2\nC(C,3\n"),
        (("", "", ""), "mol_id,gap\nm0,1\nm1,2\nm2,3\n"),
    ],
)
def test_labels_beside_an_sdf_stay_with_their_molecules(qm9, file, titles, table):
    labels, path = file("a.sdf.csv", table), file("a.sdf", sdf(titles))
    assert source_files(path) == [path, labels]
    assert gaps_by_size(load_dataset(qm9, path)) == {1: 1, 2: 2, 3: 3}
    damaged = file("a.sdf.gz", gzip.compress(sdf(titles).replace("M  END", "", 1).encode()))
    assert gaps_by_size(load_dataset(qm9, damaged, skip_invalid=True)) == {2: 2, 3: 3}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("gap\n1\n3\n", "2 rows for 3 molecules"),
        ("mol_id,gap\nm0,1\nm0,2\nm2,3\n", "'m0' is in its column 'mol_id' 2 times"),
        ("SMILES,gap\nC,1\nC(C)C,3\nCC,2\n", "in another order"),
        ("mol_id,gap\nx0,1\nx1,2\nx2,3\n", "holds none of the molecules' titles"),
        ("mol_id,gap\nm0,1\nm1,2,5\nm2,3\n", "a.sdf.csv:3, row 2: it has 3 cells"),
    ],
)
def test_labels_that_do_not_fit_the_sdf_are_refused(qm9, file, refusal, table, expected):
    file("a.sdf.csv", table)
    assert expected in refusal(qm9, file("a.sdf", sdf()))


def test_an_sdf_entry_that_rdkit_cannot_parse_keeps_its_title_and_place(qm9, file):
    text = sdf().replace("M  END\n", "M  END\n> <gap>\n0.5\n").replace("  2  1  0", "  9  1  0", 1)
    dataset = load_dataset(qm9, file("a.sdf", text), skip_invalid=True)
    assert gaps_by_size(dataset) == {1: 0.5, 3: 0.5}
    assert "molecule 2: the molecule is invalid" in str(dataset.skipped[0])
    assert dataset.inputs.columns.records.columns["name"][1] == "m1"


@pytest.mark.parametrize(
    "before", ["stray text\n", "> <note>\none\n\ntwo\n\n", "> DT12\nno name\n\n", "> <ic50>\n>10\n\n"]
)
def test_an_odd_data_item_hides_no_later_one(qm9, file, before):
    text = sdf().replace("M  END\n", f"M  END\n{before}> <gap>\n0.5\n")
    assert load_dataset(qm9, file("a.sdf", text)).targets["gap"].tolist() == [0.5] * 3


def test_an_unknown_atom_of_an_sdf_is_not_taken_for_padding(spec, file, refusal):
    block = Chem.MolToMolBlock(Chem.MolFromXYZBlock(f"3\n\n{ATOMS}"))
    assert len(load_dataset(spec(SPAN), file("a.sdf", block))) == 1
    assert "no known element" in refusal(spec(SPAN), file("b.sdf", block.replace(" O  ", " Xx ")))


def test_molecules_that_run_together_are_not_read_as_one(qm9, file, refusal):
    assert "two molecules run together" in refusal(qm9, file("a.sdf", sdf().replace("$$$$\n", "", 1)))


def test_a_box_is_ignored_on_request(water, variant, file, refusal):
    path = file("a.xyz", f'3\nLattice="100 0 0 0 100 0 0 0 100"\n{ATOMS}')
    assert "data.ignore_cell=true" in refusal(water, path)
    ignored = load_dataset(variant("water", ignore_cell=True), path)
    assert ignored.digest == load_dataset(water, file("b.xyz", f"3\n\n{ATOMS}")).digest


@pytest.mark.parametrize("pbc", [True, (True, False, True)])
@pytest.mark.parametrize("way", ["atoms", "extxyz", "vectors", "arrays"])
def test_a_wrapped_molecule_is_put_together(spec, tmp_path, way, pbc):
    chain = Atoms("C8", [(1.3 * k - 4, 0.8 * (k % 2) - 0.4, 0.1 * k - 0.3) for k in range(8)])
    boxed = Atoms(chain, cell=[(14, 0, 0), (3, 9, 0), (-2, 1, 8)], pbc=pbc)
    boxed.wrap()
    assert boxed.get_distance(0, 7) != pytest.approx(chain.get_distance(0, 7))
    source = [boxed]
    if way == "arrays":
        source = {"R": boxed.positions[None], "Z": boxed.numbers, "cell": boxed.cell.array, "pbc": boxed.pbc}
    elif way != "atoms":
        ase.io.write(source := tmp_path / "a.xyz", boxed, vec_cell=way == "vectors")
    positions = load_dataset(spec(SPAN), source, labels=False).batch["mol"]["nodes"]["r"][0]
    np.testing.assert_allclose(positions - positions[0], chain.positions - chain.positions[0], atol=1e-7)


def test_a_cell_that_is_no_box_is_not_ignored(spec, refusal):
    assert "its cell cannot be ignored" in refusal(spec(SPAN), [bulk("Cu", cubic=True)])
    assert len(load_dataset(spec(SPAN), [molecule("H2O", pbc=True)])) == 1


def test_a_table_named_data(qm9, file):
    assert load_dataset(qm9, file("a.data", "smiles gap\nC 0.5\n")).targets["gap"].tolist() == [0.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.smi", "CC |^1:0| ethyl radical\n"),
        ("a.smi", "CC |^1:0|\n"),
        ("a.smi", "smiles gap\nCC |^1:0| 0.5\n"),
        ("a.txt", "gap smiles\n0.5 CC |^1:0|\n"),
        ("a.txt", "CC |^1:0|\n"),
    ],
)
def test_a_cxsmiles_is_one_cell(qm9, file, name, text):
    assert [*read_records(file(name, text), Expected.by(qm9)).columns["smiles"]] == ["CC |^1:0|"]
