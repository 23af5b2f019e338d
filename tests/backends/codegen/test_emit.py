"""Emitted modules against eqc's plain simulator, on every construct of the language."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from eqc.backends.codegen.emit import model_definition, module_sources
from eqc.backends.codegen.syntax import wrapped
from eqc.backends.targets import SDKS, TARGETS, sdk_target
from eqc.portable.batches import predict_one
from eqc.portable.model import ModelDefinition
from eqc.portable.tape import Recorder
from eqc.samples.weights import initial_weights

SINKS = ["expressions", "graphs", "statements", "clashes"]


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("name", SINKS)
def test_every_construct(name, sdk, case):
    module = case(name).module(sdk)
    for seed in range(8 if name == "expressions" else 3):
        given = case(name, seed)
        given.agrees(module.predict(given.params, **given.sample))


@pytest.mark.parametrize(("name", "sdk"), list(zip(["graphs", "statements", "clashes"], SDKS, strict=False)))
def test_an_imported_target_runs_the_model_without_a_copy_of_the_library(name, sdk, case):
    given = case(name)
    model = model_definition(given.model.program)
    assert type(model) is ModelDefinition and issubclass(model.recorder, Recorder)
    given.agrees(predict_one(model, given.params, given.sample, sdk_target(sdk).measurer()))


@pytest.mark.parametrize("name", [*SINKS, "water", "tsp"])
def test_initial_weights_are_those_of_eqc(name, case):
    given = case(name)
    found, expected = given.module("qasm3").init_params(7), initial_weights(given.model.program, 7)
    assert list(found) == list(expected)
    for key, value in expected.items():
        np.testing.assert_array_equal(found[key], value, strict=True)


def test_the_model_reads_like_its_spec(case):
    top, runtime = module_sources(case("water").model.program, "qiskit").values()
    assert "def encode(qc, params, oxygen, hydrogen, q, d):" in top
    assert "    for d in range(depth):\n        for c in copy:\n" in top
    assert 'qc.rv(params["alpha"][d, c] * (hydrogen[h] - oxygen), q[c, h])' in top
    assert "class NodeLinkGraph" not in runtime and "def evolve" not in runtime


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["water", "qm9_edu"])
def test_the_module_is_short(name, target, case):
    assert len(module_sources(case(name).model.program, target)["model.py"].splitlines()) < 200


def test_a_block_called_with_several_sets_is_one_function(case):
    assert module_sources(case("tictactoe").model.program, "cirq")["model.py"].count("def local") == 1


@pytest.mark.parametrize("target", TARGETS)
def test_it_imports_only_its_sdk_and_numpy(target, case):
    tree = ast.parse("\n".join(module_sources(case("statements").model.program, target).values()))
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names}
    # Cirq's symbols are SymPy's.
    allowed = {"numpy", target, *sys.stdlib_module_names, *["sympy"] * (target == "cirq")}
    assert {module.partition(".")[0] for module in modules} <= allowed


def test_no_name_is_undefined_or_unused(case, tmp_path):
    for name in [*SINKS, "water"]:
        for target in TARGETS:
            for file, source in module_sources(case(name).model.program, target).items():
                (tmp_path / f"{name}_{target}_{file}").write_text(source, encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--select",
        "F",
        str(tmp_path),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_inputs_keep_their_names_and_options_give_way(case):
    given = case("clashes")
    module, sample = given.module("qiskit"), dict(given.sample)
    sample["lambda_"] = sample.pop("lambda")
    given.agrees(module.predict(given.params, **sample))
    given.agrees(module.predict(given.params, shots_=20000, seed=0, **sample), tolerance=0.06)
    template = module.symbolic(**sample)
    assert len(template.angles(given.params, **sample)) == template.circuit.num_parameters


def test_an_input_may_be_called_model(case):
    given = case("eqc: 1\ninputs: {model: real, MODEL: real}\noutputs:\n  y: model - 2 * MODEL\n")
    given.agrees(given.module("cirq").predict({}, **given.sample))
    given.agrees(sdk_target("cirq").predict(model_definition(given.model.program), {}, **given.sample))


def test_a_graph_without_edges(case):
    given = case("graphs")
    lone = {"nodes": given.sample["g"]["nodes"][:1], "edges": []}
    with pytest.raises(ValueError, match="not finite"):  # its degree is zero
        given.module("cirq").predict(given.params, g=lone, d=given.sample["d"])
    text = "eqc: 1\ninputs:\n  g: graph\noutputs:\n  y[e in g.edges]: vector = [1, 2, 3]\n"
    assert case(text).module("cirq").predict({}, g=lone)["y"].shape == (0, 3)


def test_wrapping_keeps_the_meaning():
    terms = " + ".join(f'f("a, ({k} for ", [b for b in c if d], -{k} * x if y else z)' for k in range(12))
    line = f"    value = g({terms}, 1)"
    lines = wrapped(line)
    assert len(lines) > 5 and max(map(len, lines)) <= 110
    assert ast.dump(ast.parse("\n".join(lines).strip())) == ast.dump(ast.parse(line.strip()))
