"""The constants that `data.infer` takes from the training samples. Its sets are found as the file is read."""

from eqc.chem.units import declared_size
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.portable.scaling import SCALE
from eqc.train.problem import Problem


def inferred_constants(problem: Problem, earlier: Spec | None = None) -> dict[str, float]:
    """They are rounded, so that a resumed run finds the same on any machine.

    Weights that start from an `earlier` run's need its constants, other than those that follow the scaling.
    """
    spec, found = problem.spec, {}
    for name, measure in spec.data.infer.items():
        if name not in spec.program.constants:
            continue
        if earlier and earlier.data.infer.get(name) == measure != "electronvolt":
            found[name] = earlier.program.constants[name]
        else:
            found[name] = float(f"{_measured(problem, name, measure):.8g}")
    return found


def _measured(problem: Problem, name: str, measure: str) -> float:
    if measure == "neighbours":
        nodes, arcs = (sizes[problem.rows["train"]].sum() for sizes in problem.dataset.sizes)
        return max(1.0, arcs / max(1, nodes))  # Specs divide by it.
    if not (energy := problem.dataset.force_output):
        span = problem.spec.locate("data", "infer", name)
        raise EqcError(f"'{measure}' needs positions, and an output that is their energy", span)
    if measure == "binding":
        return round(problem.atomic.binding, 6) + 0.0 if problem.atomic else 0.0
    unit = declared_size(problem.dataset.spec, energy, "energy")
    return 1 / (unit * float(problem.scaling.get(SCALE + energy, 1.0)))
