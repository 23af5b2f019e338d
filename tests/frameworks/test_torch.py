"""`model.torch()`, against `model.apply` and Torch's own finite differences."""

import copy
import io

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import eqc

X = np.random.default_rng(1).normal(size=(2, 3))


def assert_close(tensor, expected, tolerance=1e-12):
    np.testing.assert_allclose(tensor.detach().numpy(), expected, rtol=0, atol=tolerance, strict=False)


@pytest.fixture(scope="module")
def compiled(ring):
    return ring.torch(output="z")


@pytest.fixture
def layer(compiled):
    return copy.deepcopy(compiled)


def test_every_way_to_call_it(ring, layer):
    samples, x = [{"x": row} for row in X], torch.tensor(X)
    expected = ring.apply(ring.init(), ring.batch(samples))["z"]
    batch = ring.batch(samples)
    for found in (layer(x), layer(x=X), layer({"x": x, "id": "a"}), layer(samples), layer(batch)):
        assert_close(found, expected)
    assert_close(layer(ring.batch({"x": 0 * X}), x=x), expected)
    assert_close(layer(layer.batch(samples)), expected)
    assert layer(x[None]).shape == (1, 2, 3)


def test_two_orders_of_derivatives_by_weights_and_inputs(layer):
    def call(w, x):
        return torch.func.functional_call(layer, {"w": w}, (x,))

    arguments = layer.w.detach().requires_grad_(), torch.tensor(X, requires_grad=True)
    assert gradcheck(call, arguments, check_forward_ad=True, check_batched_grad=False)
    assert gradgradcheck(call, arguments, check_batched_grad=False)


def test_torch_func(layer):
    x = torch.tensor(X)
    jacobian = torch.autograd.functional.jacobian(layer, x)
    assert_close(torch.func.jacrev(layer)(x), jacobian)
    stacked = torch.stack([x, 2 * x])
    each = torch.func.vmap(torch.func.grad(lambda x: layer(x).sum()))(stacked)
    assert_close(each[0], jacobian.sum((0, 1)))
    assert_close(each[1], torch.autograd.functional.jacobian(layer, 2 * x).sum((0, 1)))


def test_forward_mode_over_a_backward_pass(layer):
    x, step = torch.tensor(X, requires_grad=True), torch.ones(2, 3).double()
    expected = torch.autograd.functional.vhp(lambda x: layer(x).sum(), x, step)[1]
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, step)
        (gradient,) = torch.autograd.grad(layer(dual).sum(), dual)
        assert_close(torch.autograd.forward_ad.unpack_dual(gradient).tangent, expected)


def test_an_unused_output_does_not_spoil_the_gradient(ring):
    x = torch.zeros(2, 3, dtype=torch.float64, requires_grad=True)
    ring.torch()(x)["z"].sum().backward()
    assert x.grad.isfinite().all() and x.grad.abs().min() > 0


def test_it_trains_inside_a_float32_network_and_frozen_entries_stay(ring, layer):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(2, 3), layer, torch.nn.Linear(3, 1))
    optimiser = torch.optim.AdamW(network.parameters(), 0.05, weight_decay=0.1)
    x, y, losses = torch.eye(2), torch.tensor([[1.0], [-1.0]]), []
    for _ in range(60):
        optimiser.zero_grad()
        losses.append(torch.nn.functional.mse_loss(network(x), y))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.02 * losses[0] and network[0].weight.grad.abs().sum() > 0
    before, after = ring.init(), layer.params
    assert (after["w"] == before["w"]).tolist() == [False, True, False]
    assert after["fixed"] == 0.7 and after["training"] != 0.4 and layer.training is True


def test_state_dict_copies_and_saving(ring, layer):
    x, other, file = torch.tensor(X), ring.torch(seed=5, output="z"), io.BytesIO()
    expected = layer(x).detach()
    torch.save(layer.state_dict(), file)
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    np.testing.assert_equal(other.params, layer.params)
    torch.save(layer, file := io.BytesIO())
    twin = copy.deepcopy(layer)
    torch.nn.init.zeros_(layer.w)
    assert_close(twin(x), expected)
    assert_close(torch.load(io.BytesIO(file.getvalue()), weights_only=False)(x), expected)
    assert (layer(x) - expected).abs().max() > 0.01
    assert twin.float()(x).dtype == torch.float32


def test_forces_and_their_gradient_follow_atoms_that_have_moved(atoms, structures):
    layer = atoms.torch(output="energy")
    batch = layer.batch(structures)
    graph = batch["atoms"]
    moved = (0.9 * graph["nodes"]["position"]).requires_grad_()

    def energy(w, positions, cell):
        inputs = graph | {"nodes": graph["nodes"] | {"position": positions}, "cell": cell}
        return torch.func.functional_call(layer, {"w": w}, (batch,), {"atoms": inputs})

    arguments = layer.w.detach().requires_grad_(), moved, (0.6 * graph["cell"]).requires_grad_()
    elements = [["O", "H", "H"], ["O", "H", ""]]
    whole = {"nodes": {"element": elements, "position": moved}, "node_counts": [3, 2], "cell": arguments[2]}
    assert_close(energy(*arguments), layer(whole).detach())
    assert gradgradcheck(energy, arguments, fast_mode=True, check_batched_grad=False)
    assert gradcheck(energy, arguments, fast_mode=True, check_batched_grad=False)


def test_padding_may_hold_anything(atoms, structures):
    layer = atoms.torch(output="energy")
    graph = layer.batch(structures)["atoms"]
    positions = graph["nodes"]["position"]
    positions[1, 2] = torch.nan
    nodes = {"element": graph["nodes"]["element"], "position": positions.requires_grad_()}
    layer({"nodes": nodes, "node_counts": torch.tensor([3, 2]), "cell": graph["cell"]}).sum().backward()
    assert positions.grad.isfinite().all() and not positions.grad[1, 2].any() and positions.grad[1, 1].all()


def test_a_run_answers_in_the_units_of_its_data(run, structures):
    layer = run.torch()
    assert [name for name, _ in layer.named_parameters()] == ["w"] and list(layer.buffers())
    assert_close(layer(structures)["energy"], run.predict(structures)["energy"], 1e-9)


def test_bonds_and_complex_inputs():
    model = eqc.loads(
        "eqc 1; input g { nodes { t: real }; edges { j: real } }; input psi: state[r]; qubits r\n"
        "output y = sum(e.j * e.target.t ** 2 for v in g.nodes, e in v.arcs) * expval(Y(r))\n"
        "state { prepare(psi) r }",
        "spec.eqc",
    )
    layer = model.torch(output="y")

    def call(t, j, psi):
        graph = {"nodes": {"t": t}, "edges": {"source": [[0, 1]], "target": [[1, 2]], "j": j}}
        return layer(graph, psi / psi.norm())

    t, j, psi = (
        torch.tensor(np.array([x]), requires_grad=True) for x in ([1.0, 2, 3], [1.0, 2], [1, 1 + 1j])
    )
    assert_close(call(t, j, psi), [(1 * 5 + 2 * 13) * 2 / 3])
    assert gradcheck(call, (t, j, psi), check_batched_grad=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer: layer(torch.zeros(2, 4)), r"'x' has shape \(2, 4\), but should have \(any, 3\)"),
        (lambda layer: layer(y=X), "there is no input 'y'"),
        (lambda layer: layer(X, x=X), "given twice"),
        (lambda layer: layer(torch.tensor([[0, 0, 0], [0, torch.nan, 0]])), "sample 1: 'x' is not finite"),
        (lambda layer: layer([{"x": torch.ones(3, requires_grad=True)}]), "tensor in a list"),
        (
            lambda layer: (torch.nn.init.constant_(layer.w, torch.nan), layer(torch.tensor(X))),
            "'w' is not finite",
        ),
    ],
)
def test_faults_are_named(layer, call, message):
    with pytest.raises(eqc.EqcError, match=message):
        call(layer)
