"""Target scaling keeps sums over atoms extensive, and outputs in the relations that their spec gives them."""

from textwrap import dedent

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from tests.emitted import emitted_module

ATOM = {"H": -13.6, "C": -1029.0, "O": -2042.5}
GRAPH = """
eqc: 1
sets: {el: [H, C, O, F]}
inputs:
  g: {nodes: {element: el, x: real}}
qubits: q[g.nodes]
params:
  w[el]: normal(0, 1)
  r[2]: normal(0, 1)
circuit:
  - ry(w[v.element] * v.x) q[v] for v in g.nodes
define:
  z[v in g.nodes]: expval(Z(q[v]))
  pool[k in 2]: sum(z[v] ** (k + 1) for v in g.nodes)
outputs:
"""
SUM = "sum(z[v] for v in g.nodes)"


def molecule(elements, rng):
    nodes = [{"element": element, "x": rng.uniform(-1, 1)} for element in elements]
    return {"nodes": nodes, "edges": [{"source": 0, "target": 1}]}


def joined(a, b):
    moved = [{end: k + len(a["nodes"]) for end, k in edge.items()} for edge in b["edges"]]
    return {"nodes": a["nodes"] + b["nodes"], "edges": a["edges"] + moved}


def molecules(formulas=("OH", "CHH", "COH", "CO", "HH", "OHH") * 2, per_atom=False):
    rng, samples = np.random.default_rng(0), []
    for graph in (molecule(formula, rng) for formula in formulas):
        atomic = [ATOM[node["element"]] + 0.1 * node["x"] for node in graph["nodes"]]
        samples.append(
            {"g": graph, "split": "train"} | ({"atomic": atomic} if per_atom else {"e": sum(atomic)})
        )
    return samples


def scaled(text, samples):
    """The model, and its first weights with the scaling that training would use."""
    model = eqc.loads(text, **{"train.split.validation": 0})
    weights = prepare(model, samples).weights
    return model, weights.params(weights.start)


def answers(model, params, samples, backend="qiskit"):
    """From `apply`, after seeing that an emitted module gives the same."""
    found = {k: np.asarray(x) for k, x in model.apply(params, model.batch(samples)).items()}
    module = emitted_module(model.program, backend)
    for row, sample in enumerate(samples):
        for name, value in module.predict(params, **{k: sample[k] for k in model.program.inputs}).items():
            own = found[name][(row, *map(slice, np.shape(value)))]
            np.testing.assert_allclose(value, own, rtol=1e-12, atol=1e-9)
    return found


@pytest.mark.parametrize(
    "energy",
    [
        SUM,
        "r @ pool - sum(e.source.x * e.target.x for e in g.arcs) / 2",
        "r[0] * expval(sum(Z(q[v]) for v in g.nodes if v.x > 0))",
        "len(g.nodes) * mean(z[v] for v in g.nodes)",
    ],
)
def test_molecules_that_do_not_interact_have_no_binding_energy(energy):
    samples = molecules()
    model, params = scaled(GRAPH + f"  e: {energy}", samples)
    np.testing.assert_allclose(params["_offset_e.g.element"][:3], list(ATOM.values()), atol=0.1)
    assert params["_scale_e"] < 0.2
    a, b = samples[0]["g"], samples[1]["g"]
    first, second, both = answers(model, params, [{"g": g} for g in (a, b, joined(a, b))])["e"]
    assert both - first - second == pytest.approx(0, abs=1e-9)
    assert first == pytest.approx(samples[0]["e"], abs=1)


@pytest.mark.parametrize(
    "energy",
    [
        "mean(z[v] for v in g.nodes)",
        f"{SUM} / len(g.nodes)",
        "sum(z[v] / len(g.nodes) for v in g.nodes)",
        f"{SUM} * len(g.nodes) ** -1",
        f"tanh({SUM})",
        f"{SUM} * {SUM}",
    ],
)
def test_what_is_no_sum_over_atoms_keeps_one_shift(energy):
    _, params = scaled(GRAPH + f"  e: {energy}", molecules())
    assert [key for key in params if key[0] == "_"] == ["_scale_e", "_shift_e"]


def test_what_the_counts_leave_open_stays_at_the_mean_for_an_atom():
    samples = molecules(["OHH"] * 4)
    _, params = scaled(GRAPH + f"  e: r[0] + {SUM}", samples)
    np.testing.assert_allclose(params["_offset_e.g.element"], np.mean([s["e"] for s in samples]) / 3)
    assert "_shift_e" not in params


def test_a_sum_with_a_bias_also_gets_a_shift():
    _, params = scaled(GRAPH + f"  e: r[0] + {SUM}", [s | {"e": s["e"] + 500} for s in molecules()])
    assert params["_shift_e"] == pytest.approx(500, abs=0.5)


@pytest.mark.parametrize(
    "change", [("[H, C, O, F]}", "[H, C, O, F]}\nsymmetry: {swap: S(el)}"), ("element", "colour")]
)
def test_nodes_share_one_offset_if_no_element_tells_them_apart(change):
    text = (GRAPH + f"  e: {SUM}").replace(*change)
    samples = molecules()
    for node in (node for sample in samples for node in sample["g"]["nodes"] if "colour" in text):
        node["colour"] = "abc"[list(ATOM).index(node.pop("element"))]
    model, params = scaled(text.replace("H, C, O, F", "a, b, c") if "colour" in text else text, samples)
    assert [key for key in params if key[0] == "_"] == ["_scale_e", "_offset_e.g"]
    answers(model, params, samples[:2])


@pytest.mark.parametrize(
    ("outputs", "per_atom", "backend"),
    [
        ("  atomic[v in g.nodes]: z[v]\n  e: sum(atomic[v] for v in g.nodes)", False, "pennylane"),
        ("  e: sum(r[0] * z[u] for u in g.nodes)\n  atomic[v in g.nodes]: r[0] * z[v]", False, "cirq"),
        ("  atomic[v in g.nodes]: z[v]\n  e: sum(z)", True, "pennylane"),
    ],
)
def test_the_atoms_add_up_to_their_total(outputs, per_atom, backend):
    samples = molecules(per_atom=per_atom)
    found = answers(*scaled(GRAPH + outputs, samples), samples[:2], backend)
    np.testing.assert_allclose(found["atomic"].sum(axis=1), found["e"], rtol=1e-13)
    np.testing.assert_allclose(found["atomic"][0], [ATOM["O"], ATOM["H"], 0], atol=0.5)


def test_a_labelled_total_follows_its_labelled_atoms():
    samples = [sample | {"e": sum(sample["atomic"])} for sample in molecules(per_atom=True)]
    model, params = scaled(GRAPH + f"  atomic[v in g.nodes]: z[v]\n  e: r[0] + {SUM}", samples)
    found = answers(model, params, samples[:2])
    np.testing.assert_allclose(found["atomic"].sum(axis=1) + params["r"][0], found["e"], rtol=1e-13)


def test_each_graph_and_each_entry_of_an_output_has_its_own_offsets():
    text = """
    eqc: 1
    sets: {numbers: [1, 6, 8]}
    inputs: {g: {nodes: {z: numbers}}, h: {nodes: {x: real}}}
    params: {"w[2]": 0}
    outputs:
      e[k in 2]: w[k] * (sum(v.z for v in g.nodes) - sum(v.x for v in h.nodes))
    """
    rng = np.random.default_rng(0)

    def sample():
        numbers, others = rng.choice([1, 6, 8], rng.integers(1, 6)), rng.integers(1, 5)
        g, h = [{"z": int(z)} for z in numbers], [{"x": 1.0}] * others
        labels = [-(numbers**2).sum() + 3.0 * others, 5.0 * len(numbers)]
        return {"g": {"nodes": g, "edges": []}, "h": {"nodes": h, "edges": []}, "e": labels}

    model, params = scaled(dedent(text), [sample() for _ in range(20)])
    new = [sample() for _ in range(3)]
    np.testing.assert_allclose(answers(model, params, new)["e"], [s["e"] for s in new], atol=1e-9)


LINE = "eqc: 1\ninputs: {x: real}\nparams: {w: 0.5, b: 0.1}\n"
POINTS = [{"x": x, "y": 50 + 7 * x} for x in np.linspace(-1, 1, 20)]


def test_an_output_sees_another_in_the_datas_units():
    text = LINE + "define: {half: y / 2}\noutputs: {last: sqrt(twice) + half, y: w * x, twice: 2 * y}"
    model, params = scaled(text, POINTS)
    found = answers(model, params, POINTS[:3])
    assert found["y"].min() > 40
    np.testing.assert_allclose(found["twice"], 2 * found["y"])
    np.testing.assert_allclose(found["last"], np.sqrt(2 * found["y"]) + found["y"] / 2)
    # Weights of run format 1 have no mark on a derived output, and keep their meaning.
    old = answers(model, {k: v for k, v in params.items() if "derived" not in k}, POINTS[-1:])
    assert (old["y"][0], old["twice"][0]) == pytest.approx((0.5 * params["_scale_y"] + params["_shift_y"], 1))


def test_the_terms_of_a_labelled_output_still_make_it_up():
    found = answers(*scaled(LINE + "outputs: {p: w * x, m: b * x * x, y: 2 * p - m}", POINTS), POINTS[:3])
    np.testing.assert_allclose(2 * found["p"] - found["m"], found["y"])
    assert found["y"].min() > 40


def test_two_readouts_that_share_a_term_are_each_scaled():
    _, params = scaled(LINE + "outputs: {y: w * x, u: w * x + b}", [s | {"u": -9 * s["y"]} for s in POINTS])
    assert params["_shift_u"] == pytest.approx(-9 * params["_shift_y"])


@pytest.mark.parametrize(
    ("outputs", "is_own_model"),
    [
        ("y: h, u: b * tanh(y)", False),
        ("y: w * x, u: b * through", False),
        ("y: w * x, u: 'b * called(1)'", False),
        ("y: h, u: b * tanh(h)", True),
        ("y: w * x, u: b * tanh(w * x)", True),
        ("y: w * x, u: 'sum(b * y * tanh(w * x) for y in 3)'", True),
    ],
)
def test_an_output_takes_its_units_from_another_only_if_it_names_it(outputs, is_own_model):
    text = LINE + f"define: {{h: w * x, through: tanh(y), called(k): k * tanh(y)}}\noutputs: {{{outputs}}}"
    _, params = scaled(text, [s | {"u": -9 * s["y"]} for s in POINTS])
    assert ("_scale_u" in params, "_derived_u" in params) == (is_own_model, not is_own_model)
