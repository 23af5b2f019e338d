"""A trained force field as an ASE calculator."""

import warnings
from collections.abc import Hashable, Mapping
from pathlib import Path

from eqc.chem.trained_range import Excursion
from eqc.dynamics.force_field import ForceField
from eqc.train.trained import TrainedModel


class OutOfRangeWarning(UserWarning):
    """A structure is unlike any that the model was trained on."""


class RunWarning(UserWarning):
    """The run did not finish, or lacks a symmetry that its spec claims."""


class Calculator(ForceField):
    """The force field of a run, or of its folder, in eV and Å. It reports doubts as Python warnings.

    `units` names those of the training data, where nothing else did: `{"energy": "kcal/mol"}`.
    """

    def __init__(self, run: TrainedModel | str | Path, *, units: Mapping[str, str] | None = None) -> None:
        super().__init__(run if isinstance(run, TrainedModel) else TrainedModel.load(run), units or {})
        self._warned: set[Hashable] = set()
        for warning in self.run.warnings():
            warnings.warn(warning.title, RunWarning, stacklevel=2)

    def _note(self, excursion: Excursion | None) -> None:
        super()._note(excursion)
        if self.excursion and self.excursion.measure not in self._warned:
            self._warned.add(self.excursion.measure)
            warnings.warn(f"outside the trained range: {self.excursion}", OutOfRangeWarning, stacklevel=2)
