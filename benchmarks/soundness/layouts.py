"""What a generated spec is about: its sites and bonds, its inputs, its qubits and its claims.

Expressions are text, in which `@` stands for a site.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Domain:
    type: str
    marks: tuple
    """Numbers worth comparing with."""
    unit: str = ""
    """What brings a value to the size of an angle."""


DISCRETE = (
    Domain("0..1", (1, 1, 0)),
    Domain("0..1", (1,)),
    Domain("0..2", (0, 1, 2)),
    Domain("0..4", (0, 2, 3, 4)),
    Domain("0..255", (0, 100, 128, 255), " / 100"),
)
CONTINUOUS = (
    Domain("real", (0, 0.5, 1, 2.5, -1.5)),
    Domain("positive real", (0.5, 1, 2, 3.5)),
    Domain("real(0, 1)", (0.25, 0.5, 0.875)),
)
SIGNED = (Domain("-1..1", (0, 1)), Domain("-2..2", (0, 1, 2)), Domain("real", (0, 0.5, 1, 2.5)))
VECTOR = Domain("vector", (0.5, 1, 2))


@dataclass(frozen=True)
class Value:
    """A number at each site, or bond, that moves with it and that flips and rotations leave alone."""

    text: str
    domain: Domain

    @property
    def angle(self):
        return self.text + self.domain.unit


@dataclass(frozen=True)
class Bonds:
    binder: str
    first: str
    second: str
    oriented: bool = False
    """Whether the group tells the two ends apart."""
    values: tuple = ()


@dataclass
class Layout:
    """`width` is "entangled", "wide" (gates on single wires) or "pooled" (no qubit but `hub`)."""

    rng: object
    width: str
    size: int = 0
    """The number of sites; for a graph, the largest worth naming in a condition."""
    spec: dict = field(default_factory=lambda: {"sets": {}, "inputs": {}, "symmetry": {}, "define": {}})
    values: list = field(default_factory=list)
    turns: tuple = ("rx({}) q[@]", "ry({}) q[@]", "rz({}) q[@]", "rot({}, 1, 2) q[@]")
    """The equivariant gates of one site. All but the last commute with themselves."""
    couplings: tuple = ("rzz", "rxx", "ryy", "cp")
    """The equivariant gates of a bond that commute where bonds meet."""
    exchanges: tuple = ("xy", "heisenberg")
    """And those that do not."""
    observables: tuple = ("Z(q[@])", "X(q[@])", "N(q[@])", "Y(q[@])")
    correlators: tuple = ("Z(q[{}]) * Z(q[{}])", "X(q[{}]) * X(q[{}])", "SS(q[{}], q[{}])")
    skewed: tuple = ()
    """Numbers at a site that flips or rotations do change."""
    signed: str = ""
    """The input that a flip negates."""
    start: list = field(default_factory=list)
    """The statements that make an invariant state."""
    registers: list = field(default_factory=list)
    """Besides `q` and `hub`."""
    group: str = ""
    sites = "site"

    def feature(self, name, domain):
        """Declares an input at each site, and gives its text."""
        self.spec["inputs"][name] = f"{self.type_of(domain)}[site]"
        return f"{name}[@]"

    def type_of(self, domain):
        if ".." not in domain.type:
            return domain.type
        name = f"level{(*DISCRETE, *SIGNED).index(domain)}"
        self.spec["sets"][name] = domain.type
        return name

    def plain(self, name):
        domain = self.rng.choice(self.rng.choice([DISCRETE, DISCRETE, CONTINUOUS]))
        return Value(self.feature(name, domain), domain)

    def claim(self, group, sites):
        self.group = group
        self.spec["sets"]["site"] = sites
        self.spec["symmetry"]["move"] = f"{group}(site)"

    def claim_only_outputs(self):
        claims = self.spec["symmetry"]
        claims |= {name: f"{claim} on outputs" for name, claim in claims.items() if isinstance(claim, str)}

    def with_nothing(self):
        self.values = [self.plain("x"), self.plain("y")]

    def with_flips(self):
        domain = self.rng.choice(SIGNED)
        x = self.signed = self.feature("x", domain)
        self.values, self.skewed = [Value(f"abs({x})", domain), self.plain("y")], (x, f"({x} > 0)")
        flip = {"inputs": {"x": "-x"}}
        if self.width != "pooled":
            flip["qubits"] = "x q[i] for i in site"
            self.start = ["h q[i] for i in site"]
        self.spec["symmetry"]["flip"] = {"generators": [flip]}
        self.turns = ("rx({}) q[@]", f"ry(({{}}) * {x}) q[@]", f"rz(({{}}) * {x}) q[@]", "rx({}) q[@]")
        self.couplings, self.observables = ("rzz", "rxx", "ryy"), ("X(q[@])", f"tanh({x}) * Z(q[@])")
        self.group += ", flip"

    def with_rotations(self):
        b = self.feature("x", VECTOR)
        self.spec["inputs"]["axis"] = "vector"
        invariant = self.rng.choice([f"norm({b})", f"dot({b}, axis)", f"norm({b} - axis)"])
        self.values, self.skewed = [Value(invariant, VECTOR), self.plain("y")], (f"{b}[2]", f"abs({b}[0])")
        self.spec["symmetry"]["turn"] = "SO(3)"
        if self.width == "entangled" and self.size <= 4:
            self.spec["symmetry"]["turn"] += " as spin(q, partner)"
            self.start, self.registers = ["singlet q[i], partner[i] for i in site"], ["partner[site]"]
            self.turns = (
                f"rv(({{}}) * {b}) q[@]",
                f"rv(({{}}) * cross({b}, axis)) q[@]",
                "rv(({}) * axis) q[@]",
            )
            along = " + ".join(f"{b}[{k}] * {pauli}(q[@])" for k, pauli in enumerate("XYZ"))
            self.couplings, self.exchanges = (), ("heisenberg",)
            self.observables, self.correlators = (f"({along})",), self.correlators[2:]
        self.group += ", SO(3)"


class Ring(Layout):
    def begin(self):
        self.size = self.rng.randint(3, 6) if self.width == "entangled" else self.rng.randint(7, 28)
        self.claim(self.rng.choice("CD"), self.size)
        if self.size % 2 == 0 and self.rng.random() < 0.2:
            self.spec["symmetry"]["move"] = {"generators": [{"sets": {"site[i]": self.after("i", 2)}}]}
            self.group = "C"

    def after(self, site, steps):
        return f"(({site} + {steps}) % {self.size})"

    def bonds(self, name):
        return Bonds(f"{name} in site", name, self.after(name, 1), self.group[0] == "C")

    def neighbours(self):
        """A neighbour of `@`, and the loop over them."""
        return self.after("@", "d"), f"for d in [1, {self.size - 1}]"


class Complete(Layout):
    def begin(self):
        self.size = self.rng.randint(2, 4) if self.width == "entangled" else self.rng.randint(5, 9)
        self.claim("S", self.size)
        self.spec["inputs"]["gap"] = "symmetric real[site, site]"

    def bonds(self, name):
        gap = Value(f"gap[{name}1, {name}2]", CONTINUOUS[0])
        return Bonds(f"({name}1, {name}2) in pairs(site)", f"{name}1", f"{name}2", values=(gap,))

    def neighbours(self):
        return "d", "for d in site if d != @"


class Board(Layout):
    def begin(self):
        side = 2 if self.width == "entangled" else self.rng.choice([3, 3, 4])
        self.size = side * side
        self.claim("D4", f"grid({side}, {side})")
        across = [(k, k + 1) for k in range(self.size) if (k + 1) % side]
        bonds = across + [(k, k + side) for k in range(self.size - side)]
        self.spec["sets"]["bond"] = str(bonds)

    def bonds(self, name):
        return Bonds(f"({name}1, {name}2) in bond", f"{name}1", f"{name}2")

    def neighbours(self):
        return "(d1 + d2 - @)", "for (d1, d2) in bond if @ in (d1, d2)"


class Molecule(Layout):
    sites = "g.nodes"

    def begin(self):
        self.size, self.group = 7 if self.width == "entangled" else 18, "S(nodes)"
        self.directed, self.order = self.rng.random() < 0.2, self.rng.choice(DISCRETE + CONTINUOUS)
        edges = {"order": self.order.type}
        self.spec["inputs"]["g"] = {"nodes": {}, "edges": edges, "directed": self.directed}
        self.spec["symmetry"]["move"] = "S(g.nodes)"
        self.spec["define"]["degree[v in g.nodes]"] = "sum(v in (e.source, e.target) for e in g.edges)"

    def feature(self, name, domain):
        self.spec["inputs"]["g"]["nodes"][name] = domain.type
        return f"@.{name}"

    def bonds(self, name):
        order = Value(f"{name}.order", self.order)
        return Bonds(f"{name} in g.edges", f"{name}.source", f"{name}.target", self.directed, (order,))

    def neighbours(self):
        return "d.target", "for d in g.arcs if d.source == @"


def choose_layout(rng, kind):
    """One in which a part of this kind can stand."""
    shapes = (
        [Molecule] if kind in ("degree", "size") else [Ring, Ring, Ring, Complete, Board, Molecule, Molecule]
    )
    shape = rng.choice(shapes)
    widths = ["wide", "wide", "entangled"] if kind == "readout" else ["entangled"] * 4 + ["wide", "pooled"]
    made = shape(rng, rng.choice(widths))
    made.begin()
    flips = [] if shape is Molecule else [made.with_flips] * (6 if kind == "symmetric" else 1)
    rng.choice([made.with_nothing] * 5 + [made.with_rotations] * 2 + flips)()
    return made
