"""Moved to eqc.data.sources."""

from eqc.data.sources import data_path as data_path
from eqc.data.sources import find_data as find_data
