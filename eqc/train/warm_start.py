"""Starting from the weights of an earlier run, which may have had other targets, elements or sizes."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np

from eqc.chem.units import ratio
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec
from eqc.frontend.target_columns import scored_classes, target_set
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array
from eqc.portable.scaling import OFFSET, SCALE, SCALING
from eqc.samples.scaling import possible_offsets
from eqc.samples.weights import frozen_entries, initial_weights
from eqc.train.problem import Problem
from eqc.train.scaling.fitting import without_offsets
from eqc.train.targets import Target
from eqc.train.trained import TrainedModel

_LARGEST, _NARROWEST = 5.0, 0.01
"""For labels in an earlier run's scale: their root mean square, and their standard deviation."""


def origin_of(spec: Spec) -> Path | None:
    """The run that `train.init` names."""
    if spec.train.init is None:
        return None
    return spec.folder_of("train", "init") / Path(spec.train.init).expanduser()


def take_over(problem: Problem, earlier: TrainedModel) -> Diagnostic:
    """Give the problem every weight that the earlier run has too, and say how many those are.

    Tables are matched by name, and their entries by label, target or index. Of an ensemble, the seed
    chooses a member.
    """
    spec, name = problem.spec, earlier.path or "the earlier run"
    earlier = earlier.each_member[spec.train.seed % len(earlier.each_member)]
    tables, frozen = initial_weights(spec.program, spec.train.seed), frozen_entries(spec.program)
    taken = {key: np.zeros(table.shape, bool) for key, table in tables.items()}
    for key, param in spec.program.params.items():
        if (old := earlier.spec.program.params.get(key)) and len(old.dims) == len(param.dims):
            here, there = _in_common(spec, param.dims, earlier.spec, old.dims)
            table = tables[key].copy()
            table[here], taken[key][here] = earlier.params[key][there], True
            # A frozen constant is part of the model, as a gate that is left out is.
            if param.distribution == "constant":
                taken[key] &= ~np.asarray(frozen[key], bool)
            tables[key] = np.where(taken[key], table, tables[key])
    count, total = sum(int(x.sum()) for x in taken.values()), sum(x.size for x in taken.values())
    if not count:
        help = f"its weights are: {', '.join(earlier.spec.program.params)}"
        raise EqcError(f"{name} has no weight in common with '{spec.program.name}'", help=help)
    problem.start_from(tables)
    _keep_scaling(problem, earlier)
    new = ", ".join(key for key, found in taken.items() if not found.all())
    title = f"{count:,} of {total:,} weights start from {name}"
    return Diagnostic(title + (f"; the others are in {new}" if new else ""), severity="note")


def _in_common(
    spec: Spec, dims: Sequence[Set], earlier: Spec, earlier_dims: Sequence[Set]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The indices of the entries that two tables share, in the first and in the second."""
    here, there = [], []
    for dim, other in zip(dims, earlier_dims, strict=True):
        known = {entry: k for k, entry in enumerate(_entries(earlier, other))}
        shared = {k: known[entry] for k, entry in enumerate(_entries(spec, dim)) if entry in known}
        here.append(np.array([*shared], int))
        there.append(np.array([*shared.values()], int))
    return np.ix_(*here), np.ix_(*there)


def _entries(spec: Spec, dim: Set) -> Iterator[Hashable]:
    if spec.headings and dim.name and dim.name == target_set(spec.data):
        for name, column in spec.headings.items():
            yield from ((column, label) for label in scored_classes(spec.data.classes.get(name, [])) or [""])
    else:
        yield from dim.labels if isinstance(dim, Labels) else dim.elements


def _keep_scaling(problem: Problem, earlier: TrainedModel) -> None:
    """Weights mean what they did only under their own scaling, but that may not suit other labels."""
    if atomic := problem.atomic:
        # Reference energies differ from one level of theory to the next, so they are always fitted anew.
        units = earlier.info["units"].get(atomic.output, ""), problem.dataset.units.get(atomic.output, "")
        scale = float(earlier.params.get(SCALE + atomic.output, 1.0)) * (ratio(*units) or 1.0)
        problem.rescale(problem.scaling | atomic.entries(atomic.references, scale))
    elif problem.spec.train.scaling != "none":
        kept = _earlier_scaling(problem, earlier)
        scaled = (
            t for t in problem.targets if t.kind == "values" and SCALE + t.name in {*kept, *problem.scaling}
        )
        if all(_suits(kept, problem, target) for target in scaled):
            problem.rescale(kept)


def _earlier_scaling(problem: Problem, earlier: TrainedModel) -> dict[str, Array]:
    """The problem's scaling, with the earlier run's for the outputs that are numbers of one unit in both."""
    spec, fresh = problem.spec, problem.scaling
    classes = {name for entry in earlier.info.get("classifiers", ()) for name in entry["outputs"]}
    classes |= {name for t in problem.terms if t.form == "cross_entropy" for name in t.target.outputs}
    shared = (spec.program.outputs.keys() & earlier.spec.program.outputs.keys()) - classes
    units = earlier.info["units"], problem.dataset.units
    shared -= {
        name for name in units[0].keys() & units[1] if ratio(*(own[name] for own in units)) not in (None, 1)
    }
    kept = {key: value for key, value in fresh.items() if _output_of(key) not in shared}
    for key, value in earlier.params.items():
        if key.startswith(SCALING) and not key.startswith(OFFSET) and _output_of(key) in shared:
            kept[key] = value
    for name in sorted(shared):
        theirs = {offset.key: offset for offset in possible_offsets(earlier.spec.program, name)}
        for offset in possible_offsets(spec.program, name):
            if offset.key in earlier.params:
                dims, old = offset.dims(spec.program), earlier.params[offset.key]
                old_dims = theirs[offset.key].dims(earlier.spec.program)
                table = np.array(fresh.get(offset.key, np.full([dim.size or 0 for dim in dims], old.mean())))
                if len(dims) == len(old_dims):
                    here, there = _in_common(spec, dims, earlier.spec, old_dims)
                    table[here] = old[there]
                kept[offset.key] = table
    return kept


def _output_of(key: str) -> str:
    return key.partition(".")[0].split("_", 2)[2]


def _suits(scaling: dict[str, Array], problem: Problem, target: Target) -> bool:
    """Whether the model would see the training labels at a size that it can learn."""
    rows, program = problem.rows["train"], problem.spec.program
    rest = without_offsets(program, scaling, target.name, target.labels[rows], problem.training_inputs)
    seen = rest[target.counted[rows]] / scaling.get(SCALE + target.name, 1.0)
    return len(seen) < 2 or bool(np.mean(seen**2) <= _LARGEST**2 and seen.std() >= _NARROWEST)
