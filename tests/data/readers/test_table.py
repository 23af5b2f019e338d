"""Tables as people save them."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eqc.data.fields import NumberReader
from eqc.data.load import load_dataset
from eqc.data.records import Records
from eqc.diagnostics import EqcError
from eqc.frontend.load import load_spec

CLEAN = "id,smiles,gap,split\n1,CCO,0.2867,train\n2,c1ccncc1,0.25,validation\n3,N#CF,-1.5,test\n"
LINEAR = "inputs: {x: 'real[2]'}\noutputs: {y: sum(x)}\n"

SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "title": "The gap of some SMILES, by split\n\n" + CLEAN,
    "padded title": "gap,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "upper case": CLEAN.replace("smiles,gap,split", "SMILES, Gap ,Split").replace("train", "Training"),
    "qualified names": CLEAN.replace("smiles,gap", "canonical_smiles,HOMO-LUMO gap"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted comma": CLEAN.replace("\n1,", '\n"1,1,2-one\nof them",'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "unnamed index": CLEAN.replace("id,", ","),
    "comments": "# made today\n" + CLEAN + "# the end\n",
    "joined": CLEAN.replace("\n2,", "\nid,smiles,gap,split\n2,"),
    "full width": CLEAN.replace("0.25", "０．２５"),
    "exponents": CLEAN.replace("0.2867", "2.867E-01").replace("-1.5", "−0.15D1"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(qm9, file, way):
    dataset = load_dataset(qm9, file("saved.csv", SAVED[way]))
    assert dataset.targets["gap"].tolist() == [0.2867, 0.25, -1.5]
    assert dataset.split.tolist() == ["train", "validation", "test"]
    assert dataset.digest == load_dataset(qm9, file("clean.csv", CLEAN)).digest


@pytest.mark.parametrize(("name", "compress"), [("a.CSV.gz", gzip.compress), ("a@1.csv.bz2", bz2.compress)])
def test_compressed(qm9, file, name, compress):
    assert len(load_dataset(qm9, file(name, compress(CLEAN.encode())))) == 3


@pytest.mark.parametrize(("name", "compress"), [("a.csv.xz", lzma.compress), ("a.csv.bz2", bz2.compress)])
def test_every_stream_of_a_compressed_file_is_read_or_the_file_is_refused(qm9, file, name, compress):
    head = b"smiles,gap,note\nC,1," + np.random.default_rng(0).bytes(20_000).hex().encode() + b"\n"
    first, second = compress(head), compress(b"CC,2,\nCO,3,\n")
    for padding in (b"", bytes(4), bytes(40_000), compress(b"")):
        whole = file(name, first + padding + second + padding)
        assert load_dataset(qm9, whole).targets["gap"].tolist() == [1, 2, 3]
    for damaged in (b"?" + second[1:], second[:5] + b"?" + second[6:], second[:-9]):
        with pytest.raises(EqcError, match="cannot read"):
            load_dataset(qm9, file(name, first + damaged))


def test_the_digest_sees_a_changed_label(qm9, file):
    changed = load_dataset(qm9, file("b.csv", CLEAN.replace("0.25", "0.26")))
    assert changed.digest != load_dataset(qm9, file("a.csv", CLEAN)).digest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLEAN.replace("0.25", "x"), "bad.csv:3, row 2: 'gap' is 'x'"),
        (CLEAN.replace("0.25", "NaN"), "row 2: 'gap' is nan, which is not a finite number"),
        (CLEAN.replace("0.25", "1e999"), "row 2: 'gap' is inf"),
        (CLEAN.replace("0.25", "0.25 eV"), "row 2: 'gap' is '0.25 eV', which is not a number"),
        (CLEAN.replace("0.25", "1_0"), "which is not a number"),
        (CLEAN.replace("0.25", "0,25"), "row 2: it has 5 cells, but the header has 4"),
        (CLEAN.replace("test", "holdout"), "row 3: 'split' is 'holdout'"),
        (CLEAN.replace("\n2,", '\n"2,'), "bad.csv:3: this row cannot be read"),
        (CLEAN.replace("id,", "gap,"), "'gap' is in the header twice"),
        (CLEAN.replace("id,smiles,gap", "GAP,smiles,Gap"), "any of 'GAP', 'Gap' could be 'gap'"),
        (CLEAN.replace("smiles", "structure"), "--set data.columns.mol="),
        (CLEAN.partition("\n")[0], "has no samples"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "is empty"),
        (f"```csv\n{CLEAN}```\n", "bad.csv:6, row 4: it is a Markdown code fence"),
        (CLEAN.replace("\n1,", "\n,,eV,\n1,"), "bad.csv:2, row 1: it is a row of units"),
        (CLEAN.replace("\n1,", "\n-,-,[kcal/mol],-\n1,"), "put each unit in its heading"),
        (CLEAN.replace("0.2867", "-"), "row 1: 'gap' is '-', which is not a number"),
    ],
)
def test_a_fault_is_named(qm9, file, refusal, text, expected):
    assert expected in refusal(qm9, file("bad.csv", text))


def test_unreadable_files_are_named(qm9, file, refusal, tmp_path, monkeypatch):
    assert "cannot read" in refusal(qm9, file("cut.csv.gz", gzip.compress(CLEAN.encode())[:-12]))
    assert "save the sheet as CSV" in refusal(qm9, file("book.xlsx", "PK"))
    assert "cannot tell the format" in refusal(qm9, file("data.pkl", ""))
    assert "there is no data file" in refusal(qm9, tmp_path / "absent.csv")
    assert "--data" in refusal(qm9)
    monkeypatch.setattr("eqc.data.readers.text.MOST_CHARACTERS", 1000)
    assert "limit" in refusal(qm9, file("large.csv.gz", gzip.compress(CLEAN.encode() * 100)))


def test_skipped_rows_shift_no_labels(qm9, file):
    smiles = ["C" * (1 + k % 8) for k in range(2500)]
    bad = {0: "C(", 7: "", 1023: "B", 1024: "C1CC", 2499: "C$C"}
    text = "smiles,gap\n" + "".join(f"{bad.get(k, s)},{k}\n" for k, s in enumerate(smiles))
    dataset = load_dataset(qm9, file("some.csv", text), skip_invalid=True)
    assert [skipped.row for skipped in dataset.skipped] == list(bad)
    assert (
        dataset.targets["gap"].tolist() == dataset.rows.tolist() == [k for k in range(2500) if k not in bad]
    )
    assert np.array_equal(dataset.batch["mol"]["nodes"]["_present"].sum(axis=1), 1 + dataset.rows % 8)
    assert dataset.place(0).endswith("some.csv:3, row 2")


def test_prediction_needs_no_labels(qm9, file):
    dataset = load_dataset(qm9, file("a.csv", CLEAN.replace("0.25", "n/a")), labels=False)
    assert (len(dataset), dataset.targets, dataset.split) == (3, {}, None)


def test_a_column_of_another_name_is_not_guessed(qm9, variant, file):
    path = file("a.csv", CLEAN.replace("gap", "gap_error"))
    dataset = load_dataset(qm9, path)
    assert not dataset.targets
    assert 'data.columns.gap="gap_error"' in str(dataset.unlabelled("gap"))
    chosen = load_dataset(variant("qm9_edu", columns={"gap": "gap_error", "split": False}), path)
    assert (chosen.targets["gap"][1], chosen.split) == (0.25, None)


def test_a_misspelt_setting_is_refused(variant, file, refusal):
    assert "did you mean 'gap'" in refusal(variant("qm9_edu", columns={"gapp": "g"}), file("a.csv", CLEAN))


def test_a_unit_in_a_heading_is_converted_to_the_specs(variant, file):
    path = file("a.csv", "smiles,gap (eV)\nC,27.211386\n")
    dataset = load_dataset(variant("qm9_edu", units={"gap": "hartree"}), path)
    assert dataset.targets["gap"] == pytest.approx([1.0])
    assert "converted from eV to hartree" in str(dataset.notes[0])


def test_an_ambiguous_mark_is_settled_by_the_file_or_the_spec(spec, file, refusal):
    ambiguous = file("a.csv", "x0;x1;y\n1;2;1,234\n")
    assert "does not show whether that mark is decimal" in refusal(spec(LINEAR), ambiguous)
    assert load_dataset(spec(LINEAR + "data: {decimal: ','}"), ambiguous).targets["y"] == 1.234
    assert load_dataset(spec(LINEAR), file("b.csv", "x0;x1;y\n0,5;2;1,234\n")).targets["y"] == 1.234
    assert load_dataset(spec(LINEAR), file("c.csv", "x0;x1;y\n0,5;2;1.234\n")).targets["y"] == 1234
    assert load_dataset(spec(LINEAR), file("d.csv", 'x0,x1,y\n0.5,2,"1,234"\n')).targets["y"] == 1234
    assert load_dataset(spec(LINEAR), file("e.csv", 'x0,x1,y,note\n1,2,1.234,"2,5"\n')).targets["y"] == 1.234


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e9, 1e9), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]), st.sampled_from([1, 2, 6]))
def test_numbers_in_any_notation(value, marks, decimals):
    text = f"{value:,.{decimals}f}".translate(str.maketrans(",.", marks))
    assert NumberReader(Records("t", 1, {"v": [text]}), "v", None)(text) == float(f"{value:.{decimals}f}")


@pytest.mark.parametrize(
    "text",
    ["x[0],x[1],y\n3,4,7", "y,X2,X1\n7,4,3", 'x,y\n"[3, 4]",7', "x,y\n[3. 4.],7", "# x_0 x_1 y\n3 4 7"],
)
def test_an_array_in_one_column_or_several(spec, file, text):
    dataset = load_dataset(spec(LINEAR), file("a.csv", text))
    assert (dataset.batch["x"].tolist(), dataset.targets["y"].tolist()) == ([[3, 4]], [7])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x0,x1,x2,y\n1,2,3,4", "'x' has 2 entries"),
        ("x0,y\n1,2", "no column 'x_1'"),
        ("name,x0,x1,y\na,1,2,3\nb,1,2,3\nTotal,2,4,6", "row 3: it sums up the rows above"),
    ],
)
def test_arrays_and_totals_are_not_misread(spec, file, refusal, text, expected):
    assert expected in refusal(spec(LINEAR), file("a.csv", text))


def test_label_inputs_and_vector_targets(spec, file, refusal):
    model = spec("inputs: {c: [red, blue], n: 0..3}\noutputs: {v: 'vector = [n, n, n]'}")
    dataset = load_dataset(model, file("a.csv", "c,n,v_x,v_y,v_z\nBlue,2.0,1,2,3\n"))
    assert (dataset.batch["c"], dataset.batch["n"], dataset.targets["v"].tolist()) == (1, 2, [[1, 2, 3]])
    assert "'n' is 4, which is not in 0..3" in refusal(model, file("b.csv", "c,n\nred,4\n"))
    assert "not one of red, blue" in refusal(model, file("c.csv", "c,n\ngreen,1\n"))


@pytest.mark.parametrize("cell", ["GAT", "gat", "G A T", '"G,A,T"', '"[G, A, T]"', "['G' 'A' 'T']"])
def test_an_array_of_labels_in_one_cell(spec, file, refusal, cell):
    model = spec("sets: {base: [A, C, G, T]}\ninputs:\n  read: base[3]")
    rows = f"id,read\na,{cell}\n"
    assert load_dataset(model, file("a.csv", rows)).batch["read"].tolist() == [[2, 0, 3]]
    assert "has shape (4,)" in refusal(model, file("b.csv", rows + "b,GATT\n"))


def test_a_column_that_names_outputs_is_the_class(variant, file):
    header = ",".join(f"board_{k}" for k in range(9))
    path = file("games.csv", f"{header},winner\n{'0,' * 9}draw\n{'1,' * 9}Cross\n")
    dataset = load_dataset(variant("tictactoe"), path)
    assert dataset.classes["winner"].tolist() == [1, 2]
    assert {name: x.tolist() for name, x in dataset.targets.items()} == {
        "circle": [0, 0],
        "draw": [1, 0],
        "cross": [0, 1],
    }


def test_classes_of_an_array_output_and_of_one_number(spec, file, refusal):
    scores = spec("inputs: {x: real}\noutputs: {'logits[3]': '[x, x, x]'}")
    assert load_dataset(scores, file("a.csv", "x,label\n1,2\n")).targets["logits"].tolist() == [[0, 0, 1]]
    assert "not one of 0, 1, 2" in refusal(scores, file("b.csv", "x,label\n1,3\n"))
    binary = spec("inputs: {x: real}\noutputs: {p: x}\ndata: {classes: {kind: [cat, dog]}}")
    assert load_dataset(binary, file("c.csv", "x,kind\n1,dog\n2,cat\n")).targets["p"].tolist() == [1, 0]


def test_a_row_of_class_labels_is_not_the_header(spec, file, refusal):
    model = spec("inputs: {x: real}\noutputs: {cat: x, dog: -x}\n")
    path = file("a.csv", "x,first,second\n1,cat,dog\n-2.5,dog,cat\n")
    assert load_dataset(model, path, labels=False).batch["x"].tolist() == [1, -2.5]
    assert "it has: 'size', 'kind'" in refusal(model, file("b.csv", "size,kind\n1,cat\n2,dog\n"))


@pytest.mark.parametrize(
    ("heading", "electronvolts"),
    [("gap_eV", 1), ("gap（meV）", 1e-3), ("Gap / meV", 1e-3), ("gap_kcal_per_mol", 0.0433641)],
)
def test_a_unit_of_energy_in_any_notation(variant, file, heading, electronvolts):
    dataset = load_dataset(variant("qm9_edu", units={"gap": "eV"}), file("a.csv", f"smiles,{heading}\nC,1\n"))
    assert dataset.targets["gap"] == pytest.approx([electronvolts])


@pytest.mark.parametrize(
    ("settings", "unit", "label"),
    [
        ({"train.scaling": "auto"}, "eV", 27.211386),
        ({"train.scaling": "auto", "data.units.gap": "hartree"}, "hartree", 1),
        ({"train.scaling": "none"}, "hartree", 1),
    ],
)
def test_an_examples_unit_gives_way_to_the_files_unless_it_matters(file, settings, unit, label):
    dataset = load_dataset(load_spec("qm9_edu", settings), file("a.csv", "smiles,gap (eV)\nC,27.211386\n"))
    assert (dataset.units["gap"], dataset.targets["gap"][0]) == (unit, pytest.approx(label))
