"""The `train` section of a spec."""

from eqc.frontend.section import Section


class TrainSection(Section):
    seed: int = 0
