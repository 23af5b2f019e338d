"""A spec being written: terms at a site, and the places in a model where one can stand.

A term is an angle and a condition, both as text in which `@` stands for the site.
"""

import io
import re

from ruamel.yaml import YAML

from benchmarks.soundness.layouts import VECTOR, Molecule

WEIGHTS = 6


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
        if not flawed and self.layout.width != "pooled" and self.rng.random() < 0.15:
            # Faults that cancel are no violation.
            turn, (angle, where) = self.pick(*self.layout.turns[:-1]), self.spoiled(*term)
            terms = (angle, where), term, (f"-({angle})", where)
            return self.layers.append([self.loop(turn.format(angle), where) for angle, where in terms])
        return self.place(*(self.spoiled(*term) if flawed else term))

    # Where a term can stand.

    def loop(self, text, condition):
        return at(f"{text} {self.each}{only_if(condition)}", "i")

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
        self.layers.append([self.loop(gate, condition)])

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
        for part in ("nodes", "edges") if "g" in spec["inputs"] else ():
            features = {
                name: domain for name, domain in spec["inputs"]["g"].pop(part).items() if name in words
            }
            spec["inputs"]["g"] |= {part: features} if features or part == "nodes" else {}
        words |= set(re.findall(r"\w+", str(spec["inputs"]))) | {"site"}
        for section in ("sets", "define"):
            spec[section] = {name: v for name, v in spec[section].items() if name.partition("[")[0] in words}
