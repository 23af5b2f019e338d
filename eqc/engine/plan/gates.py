"""A gate as a plan's stages: one for each Pauli rotation in its record."""

from functools import cache

from eqc.engine.plan.stages import AxisAngleStage, EvolutionStage, GateSite, RotationStage, Stage
from eqc.interpret.operators import LETTERS
from eqc.interpret.tensor import Tensor, combine, constant, stack
from eqc.ir.gates import Gate, PauliRotation


def gate_stages(gate: Gate, site: GateSite, angles: Tensor) -> list[Stage]:
    """Stages with equal angles or letters get the same tensor, which an executor then stores only once."""

    @cache
    def halved(scale: float, fixed: bool) -> Tensor:
        return constant([scale / 2]) if fixed else combine(lambda _, a: scale / 2 * a, angles)

    return [
        _stage(rotation, site, halved(abs(rotation.scale), not rotation.slots))
        for rotation in gate.rotations
        if set("".join(rotation.words)) != {"I"}
    ]


def _stage(rotation: PauliRotation, site: GateSite, angles: Tensor) -> Stage:
    words, slots, negated = rotation.words, rotation.slots, rotation.scale < 0
    if len(words) == 1:
        is_diagonal = set(words[0]) <= set("IZ")
        return RotationStage(site, _letters(words[0]), is_diagonal, angles, slots[0] if slots else 0, negated)
    if slots != tuple(range(angles.shape[0])):
        angles = combine(lambda _, a: a[..., list(slots)], angles)
    if words == ("X", "Y", "Z"):
        return AxisAngleStage(site, angles, negated)
    return EvolutionStage(site, stack([_letters(word) for word in words]), angles, negated)


@cache
def _letters(word: str) -> Tensor:
    return constant([LETTERS.index(letter) for letter in word])
