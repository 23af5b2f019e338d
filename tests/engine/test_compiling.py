import eqc
from eqc.engine import compiling


def test_an_option_that_xla_no_longer_knows_is_left_out(monkeypatch):
    program = eqc.loads("{eqc: 1, inputs: {g: {nodes: {at: position}, cutoff: 1}}}").program
    monkeypatch.setattr(compiling, "_FOR_ARCS", {"xla_cpu_no_such_option": True})
    monkeypatch.setattr(compiling, "_options_for_arcs", compiling._options_for_arcs.__wrapped__)
    assert compiling.outermost_jit(program, lambda x: 2 * x)(3) == 6
