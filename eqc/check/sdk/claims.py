"""The keywords of `check_circuit` as a program that has no circuit, and the cases to try it on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from numbers import Integral
from typing import Any

import numpy as np

from eqc.check.driver import MOST_SAMPLES
from eqc.check.inputs import graphs, selection
from eqc.check.inputs.cases import Case
from eqc.check.sdk.weights import Table
from eqc.diagnostics import EqcError
from eqc.frontend.load import parse_spec
from eqc.interpret.scope import Scope
from eqc.ir.program import Program
from eqc.samples.batches import map_inputs
from eqc.samples.domains import has_reals, scaled
from eqc.samples.draw import random_sample
from eqc.samples.encode import Sample

_WIDE_SCALES = (3.0, 8.0) * 4
_MOST_GRAPH_QUBITS = 12


def claimed_program(name: str, sections: Mapping[str, Any], tables: Mapping[str, Table]) -> Program:
    """The program of a spec with these sections and tables of weights. It is parsed from JSON."""
    symmetry, qubits = sections["symmetry"], sections["qubits"]
    if not isinstance(symmetry, Mapping) or not symmetry:
        raise EqcError("'symmetry' must be a dict with at least one claim, such as {'relabel': 'S(site)'}")
    shapes = {key: ", ".join(map(str, table.shape)) for key, table in tables.items()}
    params = {f"{key}[{shape}]" if shape else key: 0 for key, shape in shapes.items()}
    spec = {"eqc": 1, **sections, "params": params, "outputs": {"unused": 0}}
    if isinstance(qubits, Integral):
        spec["qubits"] = f"q[{qubits}]"
    program = parse_spec(_as_json(spec), "<check_circuit>").program
    if not program.registers:
        raise EqcError("'qubits' must be a number, or registers such as 'q[site]'")
    return replace(program, name=name, outputs={})


def _as_json(spec: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, range):
            return list(value)
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    def is_empty(section: Any) -> bool:
        return section is None or (isinstance(section, Mapping) and not section)

    written = {key: section for key, section in spec.items() if not is_empty(section)}
    try:
        return json.dumps(written, indent=2, ensure_ascii=False, default=plain)
    except (TypeError, AttributeError) as error:
        help = "write them as in a spec, as in inputs={'x': 'real[site]'}"
        raise EqcError("the claims may hold only text, numbers, lists and dicts", help=help) from error


def chosen_cases(program: Program, samples: Sequence[Sample] | None, seed: int) -> list[Case]:
    if samples is None:
        return _generated(program, seed)
    return selection.from_samples(program, samples, MOST_SAMPLES, seed).cases


def _generated(program: Program, seed: int) -> list[Case]:
    """The extra cases of each kind take turns, so that a slow circuit still gets some of every kind."""
    cases, rng = selection.black_box(program, seed).cases, np.random.default_rng([seed, 5])
    tied = [case for case in cases if case.optional and case.degenerate]
    discrete = [case for case in cases if case.optional and not case.degenerate]
    turns = zip_longest(tied, discrete, _large_reals(program, rng), _large_graphs(program, rng))
    return [*(case for case in cases if not case.optional), *filter(None, chain(*turns))]


def _large_reals(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """Samples with large reals, to pass any threshold or clip in the function, whose code is not analysed."""
    for scale in _WIDE_SCALES if has_reals(program) else ():
        sample = random_sample(program, rng, min(5, graphs.largest_usual(program)))
        yield Case(map_inputs(program, sample, partial(scaled, scale=scale)), extreme=True, optional=True)


def _large_graphs(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """Larger graphs, for conditions on a size or a degree. The function is allowed to refuse them."""
    for size in range(4, _MOST_GRAPH_QUBITS + 1) if program.graphs else ():
        for shape in (graphs.with_edges(size, 2 * size, rng), graphs.star(size), graphs.complete(size)):
            sample = random_sample(program, rng)
            sample |= {name: graphs.instantiated(graph, shape, rng) for name, graph in program.graphs.items()}
            if Scope(program, {}, sample).qubits <= _MOST_GRAPH_QUBITS:
                yield Case(sample, extreme=True, optional=True, degenerate=True)
