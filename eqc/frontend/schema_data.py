"""The `data` section of a spec."""

from eqc.frontend.section import Section


class DataSection(Section):
    file: str | None = None
