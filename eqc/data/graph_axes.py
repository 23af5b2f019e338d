"""Moved to eqc.data.write."""

from eqc.data.write import in_file_order as in_file_order
