from eqc.check.measuring import of_state, outputs_of

__all__ = ["of_state", "outputs_of"]
