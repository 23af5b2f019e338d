"""A spec composed of random parts. Each part has a sound form and a flawed one, which look much alike.

A planted flaw may be harmless, and a part meant to be sound may not be. Only the oracle's verdict counts.
"""

import io
import random
import re
from dataclasses import dataclass

from ruamel.yaml import YAML

from benchmarks.soundness.layouts import VECTOR, Molecule, Ring, layout

KINDS = (
    "ordering",
    "comparison",
    "extremum",
    "symmetric",
    "product",
    "value",
    "index",
    "degree",
    "size",
    "readout",
)
FLAWED = 0.56
"""A little over half, since some flaws are harmless."""
WEIGHTS = 6


@dataclass(frozen=True)
class Generated:
    seed: int
    kind: str
    group: str
    flawed: bool
    text: str


def generate(seed):
    """The kinds come in turn. One part of that kind, which may be flawed, stands among sound ones."""
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    draft, flawed = Draft(rng, layout(rng, kind)), rng.random() < FLAWED
    possible = [k for k in KINDS if isinstance(draft.layout, Molecule) or k not in ("degree", "size")]
    getattr(draft, kind)(flawed)
    for other in rng.sample(possible, rng.choice([0, 0, 1, 1, 2])):
        getattr(draft, other)(False)
    return Generated(seed, kind, draft.layout.group, flawed, draft.text())


def at(text, site):
    return text.replace("@", site)


def both(*conditions):
    return " and ".join(f"({c})" for c in conditions if c)


def only_if(condition):
    return f" if {condition}" if condition else ""


class Draft:
    def __init__(self, rng, layout):
        self.rng, self.layout, self.layers, self.outputs = rng, layout, [], {}
        self.each = f"for i in {layout.sites}"

    def pick(self, *options):
        return self.rng.choice(options)

    # Numbers and conditions at a site, which move with it.

    def weight(self):
        return f"w[{self.rng.randrange(WEIGHTS)}]"

    def some_value(self):
        return self.pick(*self.layout.values[:1] * 2, *self.layout.values)

    def angle(self):
        w, value = self.weight(), self.some_value().angle
        return self.pick(w, f"{w} + {value}", f"{w} * (0.5 + {value})", f"{w} + sin({value})")

    def test(self, value=None):
        value = value or self.some_value()
        mark, operators = self.pick(*value.domain.marks), [">", "<"]
        if value.domain is not VECTOR:
            discrete = ".." in value.domain.type
            operators = ["==", "==", "==", ">=", "<="] if discrete else ["==", ">=", ">", "<"]
        return f"{value.text} {self.pick(*operators)} {mark}"

    def over_sites(self, reduction, text, condition=""):
        return f"{reduction}({at(text, 'k')} for k in {self.layout.sites}{only_if(condition)})"

    def over_neighbours(self, reduction, text):
        neighbour, loop = self.layout.neighbours()
        return f"{reduction}({at(text, neighbour)} {loop})"

    def some_site(self):
        return self.rng.randrange(3 if isinstance(self.layout, Molecule) else self.layout.size)

    def spoiled(self, angle, condition):
        """One site is left out or set apart, or the angle uses what a flip or a rotation changes."""
        site, size = self.some_site(), self.pick(1, 1, 0.01, 1e-4)
        if self.layout.skewed and self.rng.random() < 0.5:
            return f"{angle} + {size} * {self.pick(*self.layout.skewed)}", condition
        return self.pick(
            (angle, both(condition, f"@ != {site}")),
            (f"{angle} + {size} * (@ == {site})", condition),
            (f"({angle}) * (1 + {size} * @ / {self.layout.size})", condition),
            (f"{angle} + w[@ % {WEIGHTS}]", condition),
        )

    def guarded(self, condition, flawed):
        """A term that counts only under the condition, so that its flaw shows nowhere else."""
        term = self.angle(), condition
        self.place(*(self.spoiled(*term) if flawed else term))

    # Where a term can stand.

    def place(self, angle, condition):
        places = [self.on_hub, self.in_readout]
        if self.layout.width != "pooled":
            places += [self.on_sites, self.on_sites, self.on_sites, self.in_site_output]
        if self.layout.width == "entangled":
            places += [self.on_bonds, self.on_bonds, self.in_hamiltonian]
        if condition and self.rng.random() < 0.4:
            angle, condition = (
                self.pick(f"({angle}) * ({condition})", f"(({angle}) if {condition} else 0)"),
                "",
            )
        self.pick(*places)(angle, condition)

    def on_sites(self, angle, condition, turn=None):
        gate = (turn or self.pick(*self.layout.turns)).format(angle)
        self.layers.append([at(f"{gate} {self.each}{only_if(condition)}", "i")])

    def on_hub(self, angle, condition):
        pooled = at(f"{self.pick('sum', 'sum', 'mean')}({angle} {self.each}{only_if(condition)})", "i")
        self.layers.append([f"{self.pick('rx', 'ry')}({pooled}) hub"])

    def on_bonds(self, angle, condition):
        bonds = self.layout.bonds("e")
        a, b = bonds.first, bonds.second
        angle = f"({at(angle, a)}) {self.pick('+', '*')} ({at(angle, b)})"
        condition = condition and f"({at(condition, a)}) {self.pick('and', 'or')} ({at(condition, b)})"
        loop = f"for {bonds.binder}{only_if(condition)}"
        if self.layout.couplings:
            self.layers.append([f"{self.pick(*self.layout.couplings)}({angle}) q[{a}], q[{b}] {loop}"])
        else:
            self.layers.append([f"evolve(sum(tanh({angle}) * SS(q[{a}], q[{b}]) {loop}) / 4)"])

    def in_hamiltonian(self, angle, condition):
        terms = f"tanh({angle}) * {self.pick(*self.layout.observables)} {self.each}{only_if(condition)}"
        self.layers.append([at(f"evolve(sum({terms}) / 2)", "i")])

    def expectation(self):
        return (
            "expval(Z(hub))"
            if self.layout.width == "pooled"
            else f"expval({self.pick(*self.layout.observables)})"
        )

    def output(self, text, axes=""):
        self.outputs[f"out{len(self.outputs)}{axes}"] = at(text, "i")

    def in_readout(self, angle, condition):
        reduction = self.pick("sum", "sum", "mean", "max")
        self.output(f"{reduction}(({angle}) * {self.expectation()} {self.each}{only_if(condition)})")

    def in_site_output(self, angle, condition):
        value = f"({angle}) * {self.expectation()}"
        self.output(f"{value} if {condition} else 0" if condition else value, f"[i in {self.layout.sites}]")

    # The kinds of part.

    def ordering(self, flawed):
        """Gates that do not commute, in the order of a key that may or may not settle every tie."""
        if self.layout.width == "entangled" and self.rng.random() < 0.65:
            return self._ordered_bonds(flawed)
        first, second = self.rng.sample(self.layout.values, 2)
        key = self.pick("", "-") + first.text
        key = key if flawed else f"({key}, {second.text})"
        gates = [f"rx({self.weight()} + {first.angle}) hub", f"ry({self.weight()} + {second.angle}) hub"]
        self.layers.append([{at(f"{self.each} ordered by {key}", "i"): [at(gate, "i") for gate in gates]}])
        return None

    def _ordered_bonds(self, flawed):
        value, form = (
            self.some_value().text,
            self.pick("{} + {}", "maximum({}, {})", "abs({} - {})", "own", "own"),
        )

        def key(bonds):
            if form == "own" and (bonds.values or bonds.oriented):
                return bonds.values[0].text if bonds.values else at(value, bonds.first)
            return form.replace("own", "{} * {}").format(at(value, bonds.first), at(value, bonds.second))

        bonds, other = self.layout.bonds("e"), self.layout.bonds("f")
        commuting = not flawed and self.layout.couplings and self.rng.random() < 0.5
        gate = self.pick(*(self.layout.couplings if commuting else self.layout.exchanges))
        statement = f"{gate}({self.weight()}) q[{bonds.first}], q[{bonds.second}]"
        if not flawed and not commuting:
            statement += f" if sum({key(other)} == {key(bonds)} for {other.binder}) == 1"
        self.layers.append([{f"for {bonds.binder} ordered by {key(bonds)}": [statement]}])

    def comparison(self, flawed):
        """The greater end of each bond is turned. A tie goes to neither or both, or else to one."""
        bonds, (value, other) = self.layout.bonds("e"), self.rng.sample(self.layout.values, 2)
        a, b = bonds.first, bonds.second
        if bonds.oriented and flawed:
            return self.guarded(f"{at(value.text, '@')} == {self.over_neighbours('max', value.text)}", True)
        turn = "ry({}) hub" if self.layout.width == "pooled" else self.pick(*self.layout.turns[:-1])
        turn = turn.format(f"{self.weight()} + {other.angle}")
        wins = f"{value.text} {self.pick('>', '<', '>=')} {value.text.replace('@', '#')}"
        if self.rng.random() < 0.3:
            wins = f"maximum({value.text}, {value.text.replace('@', '#')}) == {value.text}"
        forward, backward = (at(wins, p).replace("#", r) for p, r in ((a, b), (b, a)))
        body = [{f"if {forward}": [at(turn, a)]}, {"else" if flawed else f"if {backward}": [at(turn, b)]}]
        self.layers.append([{f"for {bonds.binder}": body}])
        return None

    def extremum(self, flawed):
        """The sites with the extreme value, or only the first or last of them."""
        value = self.some_value().text
        extreme = f"{value} == {self.over_sites(self.pick('max', 'min'), value)}"
        if flawed:
            winners = f"m for m in {self.layout.sites} if {at(extreme, 'm')}"
            extreme = f"@ == {self.pick('min', 'max')}({winners})"
        self.place(self.angle(), extreme)

    def symmetric(self, flawed):
        """A term that counts only at inputs that some element leaves fixed."""
        layout, value = self.layout, self.some_value().text
        if layout.signed and layout.width != "pooled" and self.rng.random() < 0.7:
            odd = self.pick(layout.signed, "sum(x)", self.over_neighbours("sum", layout.signed))
            sign = self.pick(f"1 if {odd} >= 0 else -1", f"2 * ({odd} > 0) - 1") if flawed else f"sign({odd})"
            return self.on_sites(f"({self.angle()}) * ({sign})", "", self.pick("ry({}) q[@]", "rz({}) q[@]"))
        conditions = [
            f"{self.over_sites('max', value)} == {self.over_sites('min', value)}",
            f"{self.over_sites('sum', f'abs({value} - #)').replace('#', value)} == 0",
            f"{self.over_neighbours('sum', f'{value} == #').replace('#', value)} >= 2",
        ]
        if isinstance(layout, Ring) and layout.size % 2 == 0 and layout.size < 12:
            opposite = at(value, layout.after("@", layout.size // 2))
            conditions += [f"{self.over_sites('prod', f'{value} == {opposite}')} == 1"] * 2
        return self.guarded(self.pick(*conditions), flawed)

    def product(self, flawed):
        """A term that several factors must all switch on."""
        layout, value = self.layout, self.some_value()
        factors = [self.test(value), self.over_neighbours("prod", self.test(value))]
        if isinstance(layout, Ring) and layout.group[0] == "C":
            steps = range(self.rng.randint(2, min(5, layout.size)))
            factors = [at(self.test(value), layout.after("@", step)) for step in steps]
        elif self.rng.random() < 0.4:
            factors = [self.over_sites("prod", self.test(value))]
        elif self.rng.random() < 0.4:
            factors = [self.test(value) for value in layout.values]
        if value.domain.marks == (1,) or self.rng.random() < 0.3:
            # A bit is its own test, and a ramp another way to write one.
            factors = [
                re.sub(r"(?<!abs\()(\w+\[[^][]*\]|[\w@.]+) == 1\b", r"\1", f)
                if value.domain.marks == (1,)
                else f
                for f in factors
            ]
            angle = self.angle()
            angle, condition = self.spoiled(angle, "") if flawed else (angle, "")
            return self.place(" * ".join(f"({factor})" for factor in (angle, *factors)), condition)
        return self.guarded(both(*(f"{f} == 1" if f.startswith("prod") else f for f in factors)), flawed)

    def value(self, flawed):
        """A condition on one value, on a narrow range of it, or on how many sites have it."""
        value = self.some_value()
        count = self.rng.randint(1, min(self.layout.size, 5))
        conditions = [self.test(value), f"{self.over_sites('sum', self.test(value))} == {count}"]
        if value.domain is not VECTOR:
            conditions.append(f"abs({value.text} - {self.pick(*value.domain.marks)}) < 0.015625")
        self.guarded(self.pick(*conditions), flawed)

    def index(self, flawed):
        """A loop cut in two at an index, where one half or one site may be missing or different."""
        cut, angle = self.rng.randint(1, self.layout.size - 1), self.angle()
        if isinstance(self.layout, Molecule):
            cut = self.rng.randint(4, self.layout.size + 1)
        turn = "ry({}) hub" if self.layout.width == "pooled" else self.pick(*self.layout.turns)
        extra = self.pick("", "", self.test())
        if flawed and self.rng.random() < 0.5:
            return self.place(angle, both(f"@ {self.pick('<', '!=')} {cut}", extra))
        self.on_sites(angle, both(f"@ < {cut}", extra), turn)
        self.on_sites(angle, both(f"@ {'>' if flawed else '>='} {cut}", extra), turn)
        self.layers[-2:] = [self.layers[-2] + self.layers[-1]]
        return None

    def degree(self, flawed):
        degree = self.pick("degree[@]", "degree[@]", self.over_sites("max", "degree[@]"))
        condition = f"{degree} {self.pick('==', '>=', '>')} {self.rng.randint(2, min(self.layout.size, 10))}"
        self.guarded(both(condition, self.pick("", "", self.test())), flawed)

    def size(self, flawed):
        size = self.pick("len(g.nodes)", "len(g.edges)", self.over_sites("sum", "1"))
        condition = f"{size} {self.pick('==', '>=', '>')} {self.rng.randint(4, self.layout.size)}"
        self.guarded(both(condition, self.pick("", "", self.test())), flawed)

    def readout(self, flawed):
        """A product that is tiny on most states, beside a term that is not."""
        layout, m = self.layout, self.expectation()
        power = 1 if layout.width == "wide" and layout.size > 12 else self.pick(1, 2, 3, 5)
        factor = self.pick(m, m, f"((1 + {m}) / 2)", f"({m} * cos({self.weight()} / 4))")
        factor, condition = factor + (f" ** {power}" if power > 1 else ""), ""
        if flawed:
            site = self.pick(self.some_site(), layout.size - 1)
            factor, condition = self.pick(
                (factor, f"@ != {site}"),
                (f"{factor} ** 1".replace(" ** 1", "") + f" * (1 + (@ == {site}) * {m})", ""),
            )
        product = f"prod({factor} {self.each}{only_if(condition)})"
        if layout.width == "wide" and layout.observables[0].startswith("Z") and self.rng.random() < 0.2:
            product = f"expval(prod({self.pick('Z', 'X')}(q[@]) {self.each}{only_if(condition)}))"
        self.output(
            self.pick(f"{self.weight()} + {product}", f"1 - {product}", f"cos(1 + {product})", product)
        )

    # The whole.

    def text(self):
        layout, rng = self.layout, self.rng
        if layout.width != "pooled":
            self.on_sites(f"{self.weight()} + {self.some_value().angle}", "")
        if layout.width == "entangled" and rng.random() < 0.5:
            self.on_bonds(self.weight(), "")
        if not self.outputs or rng.random() < 0.3:
            self.output(f"mean({self.expectation()} {self.each})")
        rng.shuffle(self.layers)
        body = {"encodings": {}, "state": list(layout.start), "circuit": []}
        for number, layer in enumerate(self.layers):
            if not number and rng.random() < 0.25:
                body["state"] += layer
            elif rng.random() < 0.2:
                body["encodings"][f"load{number}"] = layer
                body["circuit"].append(f"load{number}()")
            else:
                body["circuit"] += layer
        registers = [] if layout.width == "pooled" else [f"q[{layout.sites}]", *layout.registers]
        if layout.width == "pooled" or "hub" in str(body):
            registers.append("hub")
            self.output("expval(Z(hub))")
        body["outputs"] = self.outputs
        spec = {
            "eqc": 1,
            **layout.spec,
            "qubits": ", ".join(registers),
            "params": {f"w[{WEIGHTS}]": 0.5},
            **body,
        }
        self._drop_unused(spec, str(body))
        yaml, text = YAML(), io.StringIO()
        yaml.width = 10_000
        yaml.dump({key: section for key, section in spec.items() if section}, text)
        return text.getvalue()

    def _drop_unused(self, spec, body):
        """An unused input would only multiply the samples."""
        words = set(re.findall(r"\w+", body)) | {"g"} | ({"x"} if self.layout.skewed else set())
        spec["inputs"] = {name: given for name, given in spec["inputs"].items() if name in words}
        words |= set(re.findall(r"\w+", str(spec["inputs"]))) | {"site"}
        for section in ("sets", "define"):
            spec[section] = {name: v for name, v in spec[section].items() if name.partition("[")[0] in words}
