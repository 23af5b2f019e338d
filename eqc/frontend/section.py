"""The base of the schema's models, and their errors as diagnostics."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.tree import Tree, follow, plain

S = TypeVar("S", bound="Section")

BY_SHAPE = Discriminator(lambda value: "mapping" if isinstance(value, dict) else "text")
"""Chooses between the alternatives of a union that are tagged so."""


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
    if error["type"] == "string_pattern_mismatch":
        message = f"expected text that matches {context['pattern']}"
    title = f"'{key.text}' is not valid" if key else "this is not valid"
    raise EqcError(title, value.span if value.span.text or not key else key.span, message)
