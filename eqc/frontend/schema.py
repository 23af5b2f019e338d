"""The structure of a spec. What its strings mean is for the grammar and the resolver."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, GetCoreSchemaHandler, Tag
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from eqc.frontend.schema_data import DataSection
from eqc.frontend.schema_train import TrainSection
from eqc.frontend.section import BY_SHAPE, Section


class _OneOf:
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
    _OneOf("expected an expression", _TEXT, core_schema.float_schema(), core_schema.bool_schema(), _LIST),
]
Statements = Annotated[Any, _OneOf("expected a list of statements", _LIST, _TEXT, core_schema.dict_schema())]
Expressions = dict[str, Expression]
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
"""The latest that the YAML language server supports."""


class GraphInput(Section):
    nodes: Expressions = Field({}, description="Node features and their types")
    edges: Expressions = Field({}, description="Edge features and their types")
    directed: bool = False


class _Action(Section):
    family: str | None = Field(None, alias="for", description="One generator for each, as in `i in site`")
    inputs: Expressions = Field(
        {}, description="Each input's new value or, in the algebra, its rate of change"
    )
    outputs: Expressions = Field({}, description="The same for outputs")


class DiscreteGenerator(_Action):
    sets: Expressions = Field(
        {}, description="Where each element of a set goes, as in `site[i]: (i + 2) % n`"
    )
    qubits: Statements = Field([], description="Statements that act on the qubits")


class LieGenerator(_Action):
    qubits: Expression = Field(None, description="An operator H: the qubits evolve by exp(-i t H)")


class GeneratedGroup(Section):
    generators: list[DiscreteGenerator] = Field([], description="Elements that generate the group")
    algebra: list[LieGenerator] = Field([], description="Generators of its continuous part")
    on: Literal["outputs"] | None = Field(None, description="Claim the outputs alone")


InputType = Annotated[Annotated[Expression, Tag("text")] | Annotated[GraphInput, Tag("mapping")], BY_SHAPE]
Claim = Annotated[Annotated[str, Tag("text")] | Annotated[GeneratedGroup, Tag("mapping")], BY_SHAPE]


class Document(Section):
    """An eqc spec."""

    eqc: Literal[1, "1"] = Field(description="The version of the spec format")
    name: str | None = Field(None, pattern=r"^\w[\w .+-]*$", max_length=100)
    extends: str | None = Field(None, description="A spec file or a shipped example to start from")
    constants: Expressions = Field({}, description="Numbers, which --set overrides")
    sets: Expressions = Field({}, description="n, a..b, a list, grid(r, c), pairs(S) or orbit(GROUP, x, ...)")
    inputs: dict[str, InputType] = Field({}, description="real, vector, position, a set, a state or a graph")
    qubits: Expression = Field([], description="A register such as q[site], or a list of them")
    symmetry: dict[str, Claim] = Field({}, description="Named claims, such as SO(3) as spin(q) or S(site)")
    params: Expressions = Field({}, description="Tables of weights with their initial values")
    define: Expressions = Field({}, description="Named classical or operator expressions")
    blocks: dict[str, Statements] = Field({}, description="Named statement lists with arguments")
    encodings: dict[str, Statements] = Field({}, description="Blocks that must each be equivariant")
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
