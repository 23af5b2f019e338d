"""Turning what a backend cannot do into diagnostics."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from eqc.circuit.operations import EvolveOperation, Operation
from eqc.diagnostics import EqcError
from eqc.portable.decompositions import WIDEST_MATRIX, clusters
from eqc.portable.paulis import collected, support
from eqc.portable.unitaries import WIDEST_SYNTHESIS


@contextmanager
def portable_errors(where: str = "") -> Iterator[None]:
    """`eqc.portable` cannot raise EqcError, so it reports bad input with Python's own errors."""
    try:
        yield
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise EqcError(f"{where}: {error}" if where else str(error)) from None


def refuse_matrices(circuit: Iterable[Operation], destination: str | None = None) -> None:
    """Refuse an exact `evolve` that needs a matrix which the backend cannot take, at its place in the spec.

    `destination` names an output that takes gates alone, into which small matrices are synthesised.
    """
    for operation in circuit:
        if isinstance(operation, EvolveOperation) and operation.statement.steps is None:
            terms = [(weight, string) for string, weight in collected(operation.terms).items() if weight.real]
            wires = max((len(support(cluster)) for cluster in clusters(terms) if len(cluster) > 1), default=0)
            if wires > (WIDEST_SYNTHESIS if destination else WIDEST_MATRIX):
                limit = f"the limit is {WIDEST_MATRIX} wires"
                if destination:
                    limit = f"for {destination} the limit is {WIDEST_SYNTHESIS} wires"
                raise EqcError(
                    f"this exact 'evolve' needs a matrix on {wires} wires, and {limit}",
                    operation.statement.span,
                    "its terms do not commute",
                    "ask for a product formula, as in evolve(H, steps=4); "
                    "`eqc check` then reports the symmetry error that it causes",
                )
