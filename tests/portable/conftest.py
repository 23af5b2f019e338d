from tests.backends.conftest import case, same_up_to_phase

__all__ = ["case", "same_up_to_phase"]
