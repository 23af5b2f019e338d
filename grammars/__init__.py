"""The Lark grammars and the JSON Schema of the spec language."""
