"""The weights that files made for MACE give their frames. A label of weight zero is only a placeholder."""

from dataclasses import replace

from eqc.data.columns import Columns
from eqc.data.fields import Field, NumberReader
from eqc.data.names import key
from eqc.samples.invalid import quoted


def weighted(columns: Columns, field: Field, label: str) -> Field:
    """The field, empty wherever `config_weight` or `config_LABEL_weight` is zero."""
    if columns.spec.data.loose_columns:
        return field
    records, keys = columns.records, ("config_weight", f"config_{key(label)}_weight")
    names = [name for name in records.columns if key(name) in keys]
    weights = [Field(name, (NumberReader(records, name, columns.spec.data.decimal),)) for name in names]
    for name in names:
        if name not in columns.taken:
            title = f"labels are left out where {quoted(name)} is 0, and count alike at any other weight"
            columns.warn(title, severity="note")
        columns.take(name)
    return replace(field, weights=tuple(weights))
