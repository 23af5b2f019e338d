"""The `train` section of a spec."""

from typing import Annotated, Any, Literal

from pydantic import Field, Tag

from eqc.frontend.section import BY_SHAPE, Section

_Loss = Annotated[Annotated[str, Tag("text")] | Annotated[dict[str, str], Tag("mapping")], BY_SHAPE]


def _count(description: str, least: int = 1, default: int | None = None) -> Any:
    return Field(default, ge=least, le=10**9, description=description)


class SplitSection(Section):
    """The shares of the samples to hold out, unless the data has a split of its own."""

    validation: float = Field(default=0.1, ge=0, lt=1)
    test: float = Field(default=0.1, ge=0, lt=1)
    seed: int = _count("Draws the split, and the subset that `samples` keeps", least=0, default=0)


class TrainSection(Section):
    """How to fit the weights. A setting that is left out is chosen to suit the data."""

    loss: _Loss = Field(
        default={},
        description="For every target or by target: mse, mae, cross_entropy, "
        "or an expression in `prediction` and `target`",
    )
    loss_weights: dict[str, Annotated[float, Field(ge=0)]] = Field(
        default={}, description="A factor on each target's loss. With 0, the target is only measured"
    )
    minimise: str | None = Field(
        default=None, description="An expression over outputs, inputs and weights, whose mean joins the loss"
    )
    scaling: Literal["auto", "range", "standard", "none"] = Field(
        default="auto",
        description="What the model sees of its targets: -1 to 1, unit variance, or the data's units",
    )
    split: SplitSection = Field(default_factory=SplitSection)
    optimiser: Literal["adam", "adamw", "sgd"] = "adam"
    learning_rate: float = Field(default=0.01, gt=0)
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = Field(default=1e-4, ge=0, description="Used by adamw")
    epochs: int | None = _count("Passes over the training samples", least=0)
    batch_size: int = _count("Samples in each step", default=128)
    validate_every: int | None = _count("Epochs between validations")
    refine: int | None = _count(
        "Second-order steps after the epochs: least squares if the loss is mse, and else L-BFGS", least=0
    )
    refine_samples: int | None = _count("Refine on no more than this many training samples")
    samples: int | None = _count("Train on no more than this many samples; validation and test stay whole")
    shots: int | None = _count("Train with the noise of this many measurements of each Pauli word")
    seed: int = _count("Draws the initial weights, the batches and the shot noise", least=0, default=0)
