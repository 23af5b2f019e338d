"""Model, a loaded spec, and Run, a trained one. Their methods are entry points into the packages below.

Those packages are imported on first use, so that `eqc check` loads no JAX, data reader or SDK.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eqc.api.pure_model import PureModel
from eqc.diagnostics import EqcError
from eqc.frontend.load import load_spec, parse_spec
from eqc.progress import tell
from eqc.samples.weights import Weights
from eqc.train.trained import TrainedModel

if TYPE_CHECKING:
    from eqc.analysis.draw import Diagram
    from eqc.analysis.suggest.operators import Suggestions
    from eqc.analysis.summary import Info
    from eqc.analysis.variance import Variance
    from eqc.api.calculator import Calculator
    from eqc.backends.build import Build
    from eqc.backends.execution.noise_report import NoiseReport
    from eqc.check.report import Report
    from eqc.data.load import DataSource
    from eqc.frameworks.flax_layer import FlaxLayer
    from eqc.frameworks.torch_layer import TorchLayer
    from eqc.train.sweep import Sweep


class Model(PureModel):
    """A loaded spec: the functions `init`, `batch` and `apply`, and what the command line can do with it."""

    def __repr__(self) -> str:
        return f"<eqc.Model {self.name} from {self.spec.source.name}>"

    def torch(
        self, params: Weights | None = None, *, seed: int = 0, output: str | None = None
    ) -> "TorchLayer":
        """A `torch.nn.Module` that starts at `params`, or else at `init(seed)`.

        It returns a dict of the outputs, or with `output` that one tensor.
        """
        _require_extra("torch")
        from eqc.frameworks.torch_layer import TorchLayer

        return TorchLayer(self.program, self.settings, self.init(seed) if params is None else params, output)

    def flax(self, params: Weights | None = None, *, seed: int = 0, output: str | None = None) -> "FlaxLayer":
        """The same as a module of Flax NNX."""
        _require_extra("flax")
        from eqc.frameworks.flax_layer import FlaxLayer

        return FlaxLayer(self, self.init(seed) if params is None else params, output)

    def compile(
        self,
        backend: str,
        output: str | Path | None = None,
        *,
        params: Weights | None = None,
        run: "Run | None" = None,
        unchecked: bool = False,
        **options: Any,
    ) -> "Build":
        """Check the model and write it for a backend, by default into build/NAME-BACKEND.

        `params` are stored beside the code, and the check is repeated at them, on the data of `run` if one is
        given. The other options are `sample` (for qasm3) and `force`.
        """
        from eqc.backends.build import build
        from eqc.check.gate import require_claims
        from eqc.train.claims import checks_of

        checks = checks_of(self.spec, params, run)
        check = partial(require_claims, self.program, checks, "compiled", unchecked)
        return build(self.spec, backend, output, check=check, params=params, **options)

    def noise_report(self, noise: Any, params: Weights | None = None, **options: Any) -> "NoiseReport":
        """How far routing and noise break each symmetry. The options are `samples` and `seed`."""
        from eqc.backends.execution.noise_report import noise_report

        return noise_report(self.program, noise, params, **options)

    def check(
        self,
        *,
        seed: int = 0,
        data: "DataSource" = None,
        params: Weights | None = None,
        samples: int | None = None,
    ) -> "Report":
        """A verdict on each symmetry: at random weights and inputs, or at `params` and on `data`.

        `data` is a file or a list of samples, of which `samples` are tried (by default up to 200).

        >>> load("water").check().symmetries["exchange"].holds
        True
        """
        from eqc.train.claims import check_spec

        return check_spec(self.spec, seed=seed, data=data, params=params, samples=samples)

    def train(self, data: "DataSource" = None, output: str | Path | None = None, **options: Any) -> "Run":
        """Fit the weights to a file or to samples, and write the run to the folder `output` if one is given.

        An `ensemble` has that many members, trained by local `jobs` or on a Dask `scheduler`. The other
        options are `target` (a column, or several), `split`, `group`, `patience`, `init` (a run to start
        from), `resume`, `force`, `unchecked`, `skip_invalid` and `progress`.

        `backend`, `noise`, `shots` and `gradient` say where the circuits run, and so does your own
        `estimator`, `sampler` (with Cirq's `transformer`) or `device`.

        >>> text = "{eqc: 1, inputs: {x: real}, params: {w: 1, b: 0}, outputs: {y: w * x + b}}"
        >>> line = loads(text, **{"train.epochs": 0, "train.refine": 20})
        >>> run = line.train([{"x": k, "y": 2 * k + 1} for k in range(10)], progress=False)
        >>> run.predict([{"x": 20}])["y"].round(6).tolist()
        [41.0]
        """
        from eqc.train.launch import launch_run
        from eqc.train.training import Diverged

        try:
            return _as_run(launch_run(self.spec, self.settings, data, output, **options))
        except Diverged as error:
            error.run = _as_run(error.run)
            raise

    def cross_validate(
        self, data: "DataSource" = None, output: str | Path | None = None, *, folds: int = 5, **options: Any
    ) -> "Sweep":
        """Train a run for each fold in the folder `output`, by default a new one, or finish those there.

        The result's `summary` has each metric's mean and deviation. The options are those of `train`.
        """
        from eqc.train.launch import launch_folds

        return launch_folds(self.spec, self.settings, data, output, folds, **options)

    def suggest(
        self, qubits: int = 2, symmetries: Sequence[str] = (), circuit: str | None = None
    ) -> "Suggestions":
        """A basis of the allowed operators on up to that many qubits at a time, and invariant states."""
        from eqc.analysis.suggest.operators import suggest

        return suggest(self.spec, qubits, symmetries, circuit)

    def info(self, sample: Any = None, *, nodes: int | None = None, lie: bool = False) -> "Info":
        """A sample's qubits, weights, gates and method, and with `lie`, the Lie algebra's dimension."""
        from eqc.analysis.inspection import instance_of
        from eqc.analysis.summary import summarise

        return summarise(instance_of(self.spec, sample, nodes=nodes), lie=lie, settings=self.settings)

    def gradient_variance(
        self, sample: Any = None, *, nodes: int | None = None, **options: Any
    ) -> "Variance":
        """Over random weights, at one sample, at those of a data file's Path, or else at random inputs.

        The options are `output`, `draws` and `seed`.
        """
        from eqc.analysis.inspection import inputs_for
        from eqc.analysis.variance import gradient_variance

        return gradient_variance(self.settings, inputs_for(self.spec, sample, nodes=nodes), **options)

    def draw(self, sample: Any = None, params: Weights | None = None, **options: Any) -> "Diagram":
        """The circuit for a sample. The options are `nodes`, `angles`, `output` (a file) and `force`."""
        from eqc.analysis.inspection import draw

        return draw(self.spec, sample, params, **options)

    def _repr_html_(self) -> str:
        from eqc.analysis.inspection import model_html

        return model_html(self.spec)


class Run(TrainedModel):
    """A model with its trained `params`, `metrics` and `history`. `predict` answers in the data's units."""

    def __repr__(self) -> str:
        return f"<eqc.Run of {self.model.name}{f' in {self.path}' if self.path else ''}>"

    @cached_property
    def model(self) -> Model:
        return Model(self.spec, self.settings)

    def using(self, *, executor: str | None = None, method: str | None = None) -> "Run":
        return replace(self, settings=self.settings.using(executor=executor, method=method))

    def torch(self, *, output: str | None = None) -> "TorchLayer":
        """A `torch.nn.Module` at the trained weights, which answers in the data's units."""
        self.require_single()
        tell(self.warnings())
        return self.model.torch(self.params, output=output)

    def flax(self, *, output: str | None = None) -> "FlaxLayer":
        """The same as a module of Flax NNX."""
        self.require_single()
        tell(self.warnings())
        return self.model.flax(self.params, output=output)

    def evaluate(
        self, data: "DataSource", output: str | Path | None = None, **options: Any
    ) -> dict[str, Any]:
        """The metrics on labelled samples, beside the trivial baseline. The folder `output` also gets plots.

        The options are `part`, `force`, `skip_invalid` and `progress`.
        """
        from eqc.train.evaluation import evaluate

        return evaluate(self, data, output, **options)

    def calculator(self, *, units: Mapping[str, str] | None = None) -> "Calculator":
        """This force field for ASE, in eV and Å. `units` names any that the training data left unsaid."""
        from eqc.api.calculator import Calculator

        return Calculator(self, units=units)


def load(spec: str | Path, /, **overrides: Any) -> Model:
    """Load a spec file or a shipped example. Keywords override constants, or with dotted names, settings.

    >>> load("water", depth=2, **{"train.epochs": 5}).spec.train.epochs
    5
    """
    return Model(load_spec(spec, overrides))


def loads(text: str, name: str = "spec.yaml", /, **overrides: Any) -> Model:
    """Load a spec from text: YAML, unless `name` ends in .eqc."""
    return Model(parse_spec(text, name, overrides))


def load_run(path: str | Path, /, **overrides: Any) -> Run:
    """Load a run folder, from wherever it now is. An unfinished run gives its best weights so far.

    Keywords such as "data.columns.mol" say how to read a file that is laid out unlike the training data.
    """
    return Run.load(path, overrides)


def _require_extra(name: str) -> None:
    if find_spec(name) is None:
        raise EqcError(f"this needs {name}, which is not installed", help=f"pip install 'eqc[{name}]'")


def _as_run(trained: TrainedModel) -> Run:
    return Run(**{entry.name: getattr(trained, entry.name) for entry in fields(trained)})
