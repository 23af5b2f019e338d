"""Breaking long lines of generated Python inside their brackets."""

import re
from collections.abc import Iterator, Sequence

_WIDTH = 110
_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
_TOKENS = re.compile(_STRING + r"| [][(){}] | ,\  | \ (?:for|if|else|[-+*])\ ", re.VERBOSE)
# Where a line in brackets may break, the loosest first.
_BREAKS = ((" for ",), (", ",), (" if ", " else "), (" + ", " - "), (" * ",))


def wrapped(line: str, breaks: Sequence[tuple[str, ...]] = ()) -> list[str]:
    text = line.lstrip()
    margin = line[: len(line) - len(text)]
    if len(line) <= _WIDTH or len(margin) > _WIDTH // 2 or text.startswith(("#", '"""')):
        return [line]
    tokens = list(_outermost(text))
    for k, marks in enumerate(breaks):
        if cuts := [
            token.end() if token[0] == ", " else token.start() for token in tokens if token[0] in marks
        ]:
            parts = [text[a:b].strip() for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            return [short for part in _filled(parts, margin) for short in wrapped(part, breaks[k + 1 :])]
    edges = [token.start() for token in tokens if token[0] in "[](){}"]
    spans = zip(edges[::2], edges[1::2], strict=True)
    opening, closing = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    if closing - opening < _WIDTH // 8:
        return [line]
    inside = wrapped(f"{margin}    {text[opening + 1 : closing]}", _BREAKS)
    return [margin + text[: opening + 1], *inside, margin + text[closing:]]


def _outermost(text: str) -> Iterator[re.Match[str]]:
    depth = 0
    for token in _TOKENS.finditer(text):
        depth -= token[0] in "])}"
        if depth == 0:
            yield token
        depth += token[0] in "[({"


def _filled(parts: Sequence[str], margin: str) -> list[str]:
    lines = [margin + parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < _WIDTH and not part.startswith("for "):
            lines[-1] += f" {part}"
        else:
            lines.append(margin + part)
    return lines
