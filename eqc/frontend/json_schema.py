"""The JSON Schema of a YAML spec, for editors. grammars/eqc.schema.json is a copy."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from eqc.frontend.schema import Document

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
"""The latest that the YAML language server supports."""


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
    schema = Document.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_WithNulls)
    definitions = schema.pop("$defs")
    whole = {"$schema": _DRAFT_7, **schema, "title": "eqc spec", "definitions": definitions}
    return json.dumps(whole, indent=2) + "\n"
