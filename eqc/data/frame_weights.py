"""The weights that files made for MACE give their frames. A label of weight zero is only a placeholder."""

from dataclasses import replace

from eqc.data.columns import Columns
from eqc.data.fields import Field, field_of
from eqc.data.names import key
from eqc.samples.invalid import quoted


def weighted(columns: Columns, field: Field, label: str) -> Field:
    """The field, empty wherever `config_weight` or `config_LABEL_weight` is zero."""
    if columns.spec.data.loose_columns:
        return field
    keys = ("config_weight", f"config_{key(label)}_weight")
    names = [name for name in columns.records.columns if key(name) in keys]
    for name in names:
        if name not in columns.taken:
            title = f"labels are left out where {quoted(name)} is 0, and count alike at any other weight"
            columns.warn(title, severity="note")
    return replace(field, weights=tuple(field_of(columns, name, [name]) for name in names))
