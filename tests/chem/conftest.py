"""Most of these tests reach the chemistry as users do, through `load_dataset`."""

from tests.data.conftest import file, qm9, refusal, spec, variant, water

__all__ = ["file", "qm9", "refusal", "spec", "variant", "water"]
