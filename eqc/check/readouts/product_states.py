from eqc.check.measuring import Mixture

__all__ = ["Mixture"]
