"""Writing `ordered by` into loops."""

from collections.abc import Iterator

from eqc.check.explain.ordering import Ordering, written_key
from eqc.check.fix.edits import Edit, insertion
from eqc.check.fix.outline import statement_at
from eqc.frontend.load import Spec


def sorted_loops(spec: Spec, ordering: Ordering) -> Iterator[Edit]:
    """The key takes the place of a loop's own, or else goes after its clauses."""
    for binder in ordering.binders:
        statement = statement_at(spec.tree, binder)
        clauses = next(
            part
            for part in statement.descendants()
            if part.kind == "clauses" and any(own.span.start == binder.start for own in part.parts)
        )
        key = written_key(binder, ordering.keys)
        if old := [part for part in clauses.parts if part.kind == "ordering"]:
            yield Edit(old[0][0].span, key)
        else:
            yield insertion(binder.source, clauses.span.end, f" ordered by {key}")
