"""The structure of a spec, as Pydantic models. What its strings mean is for the grammar and the resolver."""

import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.tree import Tree, follow, plain

S = TypeVar("S", bound="Section")

BY_SHAPE = Discriminator(lambda value: "mapping" if isinstance(value, dict | BaseModel) else "text")
"""Chooses between the alternatives of a union that are tagged so, also when it is serialised."""


class Section(BaseModel):
    """Strict, so that `true` is not 1, NaN is refused and a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                help = did_you_mean(key, known) or f"the keys here are: {', '.join(known)}"
                raise PydanticCustomError("unknown_key", "unknown key", {"key": key, "help": help})
        # A key with nothing after it is as good as absent.
        return {key: value for key, value in given.items() if value is not None}


def validate(schema: type[S], tree: Tree) -> S:
    try:
        return schema.model_validate(plain(tree))
    except ValidationError as failure:
        # Of the alternatives of a union, the one that matched deepest has the most useful error.
        error = max(failure.errors(), key=lambda error: (error["type"] == "unknown_key", len(error["loc"])))
    path, context = error["loc"], error.get("ctx", {})
    key, value = follow(tree, path)
    if error["type"] == "unknown_key":
        key, _ = follow(value, [context["key"]])
        raise EqcError(f"unknown key '{context['key']}'", (key or value).span, help=context["help"])
    if error["type"] == "missing":
        raise EqcError(f"'{path[-1]}' is missing", (key or value).span)
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if error["type"] in ("model_type", "dict_type"):
        message = "expected entries of the form 'name: value'"
    if path == ("circuits",):
        message = "expected entries of the form 'name(arguments):'; the main circuit goes under 'circuit'"
    if error["type"] == "string_pattern_mismatch":
        message = f"expected text that matches {context['pattern']}"
    title = f"'{key.text}' is not valid" if key else "this is not valid"
    raise EqcError(title, value.span if value.span.text or not key else key.span, message)


SHIPPED = "eqc:"
"""Starts the name of a data file that is installed with eqc."""
SHIPPED_UNITS = {"energy": "eV", "length": "angstrom", "dipole": "e*angstrom", "gap": "hartree"}


class DataSection(Section):
    """Where the samples are, and whatever their file leaves unsaid."""

    file: str | None = Field(
        default=None, description="A path relative to this spec, or eqc:NAME for a file shipped with eqc"
    )
    columns: dict[str, str | Literal[False]] = Field(
        default={},
        description="The file's name for an input, an output, `forces` or `split`; false ignores it",
    )
    targets: list[str] = Field(
        default=[], max_length=1000, description="The columns to predict, as --target names them"
    )
    loose_columns: bool = Field(
        default=False,
        description="Match columns as runs of format 1 did, past any brackets and words such as `homo`",
    )
    units: dict[str, str] = Field(
        default={}, description="The unit of `length`, of `forces` and of each output"
    )
    classes: dict[str, list[str | int]] = Field(
        default={}, description="Columns that hold a class, each with its classes in order"
    )
    elements: dict[str, str | list[str]] = Field(
        default={}, description="The element of the atoms in a position input, or of each of them"
    )
    infer: dict[str, Literal["elements", "targets", "neighbours", "electronvolt", "binding"]] = Field(
        default={}, description="Sets and constants that training replaces by a measure of the data"
    )
    attached: dict[str, str] = Field(
        default={}, description="For a position input, the one that its atoms are nearest to"
    )
    atom_order: Literal["geometry", "file"] = Field(
        default="geometry",
        description="`file` keeps atoms as they are listed, where geometry or map numbers would order them",
    )
    memory_gb: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="A graph whose simulation needs more is too large; by default, what this machine has",
    )
    ignore_cell: bool = Field(default=False, description="Take a periodic cell for a box round one molecule")
    forces: str | None = Field(
        default=None, description="The output whose negative gradient the file's forces are"
    )
    force_scale: float = Field(
        default=1,
        allow_inf_nan=False,
        description="Multiplies the file's forces as they are read; -1 if they are gradients",
    )
    stress_scale: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="Multiplies the file's stresses and virials as they are read; negative for VASP's sign",
    )
    cutoff: float | None = Field(
        default=None,
        gt=0,
        description="Join atoms of a structure that are this close; by default all are joined",
    )
    explicit_hydrogens: bool = Field(
        default=False, description="Make a node of each hydrogen in a molecule too"
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, for a table whose numbers leave it open"
    )


_Loss = Annotated[Annotated[str, Tag("text")] | Annotated[dict[str, str], Tag("mapping")], BY_SHAPE]


def _count(description: str, least: int = 1, default: int | None = None) -> Any:
    return Field(default, ge=least, le=10**9, description=description)


class SplitSection(Section):
    """The shares of the samples to hold out, unless the data has a split of its own."""

    validation: float = Field(default=0.1, ge=0, lt=1)
    test: float = Field(default=0.1, ge=0, lt=1)
    seed: int = _count("Draws the split, and the subset that `samples` keeps", least=0, default=0)
    by: Literal["random", "stratified", "scaffold"] | None = Field(
        default=None, description="How to draw the split, in place of any that the data has"
    )
    group: str | None = Field(default=None, description="A column whose equal values stay in one part")
    folds: int | None = _count("Cut the samples into this many folds, and test on one of them", least=2)
    fold: int = _count("The fold to test on, from 0", least=0, default=0)
    seen: bool = Field(default=False, description="Hold out also what the run of `init` has learnt from")

    @property
    def is_drawn(self) -> bool:
        """Whether it takes the place of a split that the data has."""
        return bool(self.by or self.group or self.folds)


class BudgetSection(Section):
    """Limits on gradient descent. It ends with the epoch that reaches one."""

    epochs: float | None = Field(default=None, gt=0, le=1e9, description="Passes over the training samples")
    steps: float | None = Field(default=None, gt=0, le=1e12, description="Gradient steps")
    nodes: float | None = Field(default=None, gt=0, le=1e15, description="Nodes, summed over all steps")
    arcs: float | None = Field(default=None, gt=0, le=1e15, description="Arcs, summed over all steps")


_ErrorRate = Annotated[float, Field(ge=0, le=0.5)]


class NoiseSection(Section):
    """Depolarising noise after each gate of the emitted circuit, and misread bits."""

    one_qubit: _ErrorRate = Field(default=0.0, description="The average error of a gate on one qubit")
    two_qubit: _ErrorRate = Field(default=0.0, description="The average error of a CX")
    readout: _ErrorRate = Field(default=0.0, description="The probability that a measured bit is flipped")


_Noise = Annotated[
    Annotated[_ErrorRate | str, Tag("text")] | Annotated[NoiseSection, Tag("mapping")], BY_SHAPE
]


class TrainSection(Section):
    """How to fit the weights. A setting that is left out is chosen to suit the data."""

    loss: _Loss = Field(
        default={},
        description="For every target or by target: mse, mae, length, cross_entropy, "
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
    optimiser: Literal["adam", "adamw", "sgd", "soap"] = "adam"
    learning_rate: float = Field(default=0.01, gt=0)
    schedule: Literal["constant", "cosine"] = "constant"
    warmup: float = Field(default=0, ge=0, lt=1, description="The share of the steps in which the rate rises")
    clip: float | None = Field(default=None, gt=0, description="The largest norm of a step's gradient")
    average: float = Field(
        default=0, ge=0, lt=1, description="The decay per step of the moving average of weights that is kept"
    )
    weight_decay: float = Field(default=1e-4, ge=0, description="Used by adamw and soap")
    epochs: int | None = _count("Passes over the training samples", least=0)
    budget: BudgetSection = Field(default_factory=BudgetSection, description="Used if `epochs` is left out")
    batch_size: int | None = _count("Samples in each step")
    batch_nodes: int | None = _count("Nodes of graphs in each step, on average, if `batch_size` is left out")
    validate_every: int | None = _count("Epochs between validations")
    patience: int | None = _count("Stop after this many epochs without a lower validation loss")
    init: str | None = Field(default=None, description="A run whose weights to start from")
    refine: int | None = _count(
        "Second-order steps after the epochs: least squares if the loss is mse, and else L-BFGS", least=0
    )
    refine_samples: int | None = _count("Refine on no more than this many training samples")
    samples: int | None = _count("Train on no more than this many samples; validation and test stay whole")
    shots: int | None = _count("Train with the noise of this many measurements of each Pauli word or basis")
    seed: int = _count("Draws the initial weights, the batches and the shot noise", least=0, default=0)
    noise: _Noise | None = Field(
        default=None, description="Train under noise: the error of a CX, rates by name, or a device's name"
    )
    backend: Literal["pennylane", "cirq", "qiskit"] | None = Field(
        default=None, description="The SDK that runs the circuits, in place of eqc's engine"
    )
    gradient: Literal["shift", "spsa"] = Field(default="shift", description="How a backend finds gradients")
    perturbation: float = Field(default=0.02, gt=0, description="How far SPSA moves each weight")

    @property
    def stated_noise(self) -> float | str | dict[str, float] | None:
        """As `--noise` takes it. None if there is none."""
        return self.noise.model_dump() if isinstance(self.noise, NoiseSection) else self.noise or None


class _PlainUnion:
    """A shallow union with one plain message, where Pydantic would report each alternative."""

    def __init__(self, message: str, *choices: CoreSchema) -> None:
        self.message, self.choices = message, choices

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.union_schema(
            list(self.choices), custom_error_type="shape", custom_error_message=self.message
        )


_TEXT, _LIST = core_schema.str_schema(), core_schema.list_schema()
Expression = Annotated[
    Any,
    _PlainUnion(
        "expected an expression", _TEXT, core_schema.float_schema(), core_schema.bool_schema(), _LIST
    ),
]
Statements = Annotated[
    Any, _PlainUnion("expected a list of statements", _LIST, _TEXT, core_schema.dict_schema())
]
Expressions = dict[str, Expression]
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
"""The latest that the YAML language server supports."""


class GraphInput(Section):
    nodes: Expressions = Field({}, description="Node features and their types")
    edges: Expressions = Field({}, description="Edge features and their types")
    directed: bool = False
    cutoff: Expression = Field(
        None, description="Join each node to those, periodic images included, whose position is nearer"
    )


class _GroupAction(Section):
    family: str | None = Field(None, alias="for", description="One generator for each, as in `i in site`")
    inputs: Expressions = Field(
        {}, description="Each input's new value or, in the algebra, its rate of change"
    )
    outputs: Expressions = Field({}, description="The same for outputs")


class DiscreteGenerator(_GroupAction):
    sets: Expressions = Field(
        {}, description="Where each element of a set goes, as in `site[i]: (i + 2) % n`"
    )
    qubits: Statements = Field([], description="Statements that act on the qubits")


class LieGenerator(_GroupAction):
    qubits: Expression = Field(None, description="An operator H: the qubits evolve by exp(-i t H)")


class GeneratedGroup(Section):
    generators: list[DiscreteGenerator] = Field([], description="Elements that generate the group")
    algebra: list[LieGenerator] = Field([], description="Generators of its continuous part")
    on: Literal["outputs"] | None = Field(None, description="Claim the outputs alone")


class CalledCircuit(Section):
    """A circuit as a function of its arguments."""

    qubits: Expression = Field(description="Its own registers, of fixed size")
    state: Statements = Field([], description="Statements that prepare an invariant state from zeros")
    circuit: Statements = Field([], description="Statements that follow the state")
    value: Expression = Field(description="A number or an array, from expval(...) and probability(...)")


InputDeclaration = Annotated[
    Annotated[Expression, Tag("text")] | Annotated[GraphInput, Tag("mapping")], BY_SHAPE
]
Claim = Annotated[Annotated[str, Tag("text")] | Annotated[GeneratedGroup, Tag("mapping")], BY_SHAPE]


class Document(Section):
    """An eqc spec."""

    eqc: Literal[1, "1"] = Field(description="The version of the spec format")
    name: str | None = Field(None, pattern=r"^\w[\w .+-]*$", max_length=100)
    extends: str | None = Field(None, description="A spec file or a shipped example to start from")
    constants: Expressions = Field({}, description="Numbers, which --set overrides")
    sets: Expressions = Field({}, description="n, a..b, a list, grid(r, c), pairs(S) or orbit(GROUP, x, ...)")
    inputs: dict[str, InputDeclaration] = Field(
        {}, description="real, vector, position, a set, a state or a graph"
    )
    qubits: Expression = Field([], description="A register such as q[site], or a list of them")
    symmetry: dict[str, Claim] = Field({}, description="Named claims, such as SO(3) as spin(q) or S(site)")
    params: Expressions = Field({}, description="Tables of weights with their initial values")
    define: Expressions = Field({}, description="Named classical or operator expressions")
    gates: Expressions = Field({}, description="Gates of your own, each as a constant unitary matrix")
    blocks: dict[str, Statements] = Field({}, description="Named statement lists with arguments")
    encodings: dict[str, Statements] = Field({}, description="Blocks that must each be equivariant")
    circuits: dict[str, CalledCircuit] = Field({}, description="Circuits that expressions call as functions")
    state: Statements = Field([], description="Statements that prepare an invariant state from zeros")
    circuit: Statements = Field([], description="Statements that follow the state")
    outputs: Expressions = Field({}, description="Expressions over expval(...) and probability(...)")
    data: DataSection | None = None
    train: TrainSection | None = None


class _WithNulls(GenerateJsonSchema):
    """A key with nothing after it counts as absent, and `null` removes an inherited entry."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return _or_null(super().default_schema(schema))

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        found = super().dict_schema(schema)
        if isinstance(values := found.get("additionalProperties"), dict):
            found["additionalProperties"] = _or_null(values)
        return found

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _or_null(schema: JsonSchemaValue) -> JsonSchemaValue:
    notes: JsonSchemaValue = {key: schema.pop(key) for key in ("default", "description") if key in schema}
    choices, null = schema.get("anyOf", [schema]), {"type": "null"}
    return {"anyOf": choices if null in choices else [*choices, null], **notes}


def json_schema() -> str:
    """The JSON Schema of a YAML spec, for editors. grammars/eqc.schema.json is a copy."""
    schema = Document.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_WithNulls)
    definitions = schema.pop("$defs")
    whole = {"$schema": _DRAFT_7, **schema, "title": "eqc spec", "definitions": definitions}
    return json.dumps(whole, indent=2) + "\n"
