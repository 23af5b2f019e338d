"""A spec composed of random parts. Each part has a sound form and a flawed one, which look much alike.

A planted flaw may be harmless, and a part meant to be sound may not be. Only the oracle's verdict counts.
"""

import random
from dataclasses import dataclass

from benchmarks.soundness.draft import Draft, at, both, only_if
from benchmarks.soundness.layouts import VECTOR, Molecule, Ring, choose_layout

FLAWED = 0.56
"""A little over half, since some flaws are harmless."""
ON_OUTPUTS = 7
"""In one round of the kinds out of so many, the claims are `on outputs`."""


def ordering(draft, flawed):
    """Gates that do not commute, in the order of a key that may or may not settle every tie."""
    if draft.layout.width == "entangled" and draft.rng.random() < 0.65:
        return _ordered_bonds(draft, flawed)
    first, second = draft.rng.sample(draft.layout.values, 2)
    key = draft.pick("", "-") + first.text
    key = key if flawed else f"({key}, {second.text})"
    gates = [f"rx({draft.weight()} + {first.angle}) hub", f"ry({draft.weight()} + {second.angle}) hub"]
    draft.layers.append([{at(f"{draft.each} ordered by {key}", "i"): [at(gate, "i") for gate in gates]}])
    return None


def _ordered_bonds(draft, flawed):
    value, form = (
        draft.some_value().text,
        draft.pick("{} + {}", "maximum({}, {})", "abs({} - {})", "own", "own"),
    )

    def key(bonds):
        if form == "own" and (bonds.values or bonds.oriented):
            return bonds.values[0].text if bonds.values else at(value, bonds.first)
        return form.replace("own", "{} * {}").format(at(value, bonds.first), at(value, bonds.second))

    bonds, other = draft.layout.bonds("e"), draft.layout.bonds("f")
    commuting = not flawed and draft.layout.couplings and draft.rng.random() < 0.5
    gate = draft.pick(*(draft.layout.couplings if commuting else draft.layout.exchanges))
    statement = f"{gate}({draft.weight()}) q[{bonds.first}], q[{bonds.second}]"
    if not flawed and not commuting:
        statement += f" if sum({key(other)} == {key(bonds)} for {other.binder}) == 1"
    draft.layers.append([{f"for {bonds.binder} ordered by {key(bonds)}": [statement]}])


def comparison(draft, flawed):
    """The greater end of each bond is turned. A tie goes to neither or both, or else to one."""
    bonds, (value, other) = draft.layout.bonds("e"), draft.rng.sample(draft.layout.values, 2)
    a, b = bonds.first, bonds.second
    if bonds.oriented and flawed:
        return draft.guarded(f"{value.text} == {draft.over_neighbours('max', value.text)}", True)
    turn = "ry({}) hub" if draft.layout.width == "pooled" else draft.pick(*draft.layout.turns[:-1])
    turn = turn.format(f"{draft.weight()} + {other.angle}")
    wins = f"{value.text} {draft.pick('>', '<', '>=')} {value.text.replace('@', '#')}"
    if draft.rng.random() < 0.3:
        wins = f"maximum({value.text}, {value.text.replace('@', '#')}) == {value.text}"
    forward, backward = (at(wins, p).replace("#", r) for p, r in ((a, b), (b, a)))
    body = [{f"if {forward}": [at(turn, a)]}, {"else" if flawed else f"if {backward}": [at(turn, b)]}]
    draft.layers.append([{f"for {bonds.binder}": body}])
    return None


def extremum(draft, flawed):
    """The sites with the extreme value, or only the first or last of them."""
    value = draft.some_value().text
    extreme = f"{value} == {draft.over_sites(draft.pick('max', 'min'), value)}"
    if flawed:
        winners = f"m for m in {draft.layout.sites} if {at(extreme, 'm')}"
        extreme = f"@ == {draft.pick('min', 'max')}({winners})"
    draft.place(draft.angle(), extreme)


def symmetric(draft, flawed):
    """A term that counts only at inputs that some element leaves fixed."""
    layout, value = draft.layout, draft.some_value().text
    if layout.signed and layout.width != "pooled" and draft.rng.random() < 0.7:
        odd = draft.pick(layout.signed, "sum(x)", draft.over_neighbours("sum", layout.signed))
        sign = draft.pick(f"1 if {odd} >= 0 else -1", f"2 * ({odd} > 0) - 1") if flawed else f"sign({odd})"
        return draft.on_sites(f"({draft.angle()}) * ({sign})", "", draft.pick("ry({}) q[@]", "rz({}) q[@]"))
    conditions = [
        f"{draft.over_sites('max', value)} == {draft.over_sites('min', value)}",
        f"{draft.over_sites('sum', f'abs({value} - #)').replace('#', value)} == 0",
        f"{draft.over_neighbours('sum', f'{value} == #').replace('#', value)} >= 2",
    ]
    if isinstance(layout, Ring) and layout.size % 2 == 0 and layout.size < 12:
        opposite = at(value, layout.after("@", layout.size // 2))
        conditions += [f"{draft.over_sites('prod', f'{value} == {opposite}')} == 1"] * 2
    return draft.guarded(draft.pick(*conditions), flawed)


def product(draft, flawed):
    """A term that several factors must all switch on."""
    layout, value = draft.layout, draft.some_value()
    is_bit = value.domain.marks == (1,)

    def test():
        return draft.test(value).removesuffix(" == 1" if is_bit else "")

    factors = [test(), draft.over_neighbours("prod", test())]
    if isinstance(layout, Ring) and layout.group[0] == "C":
        steps = range(draft.rng.randint(2, min(5, layout.size)))
        factors = [at(test(), layout.after("@", step)) for step in steps]
    elif draft.rng.random() < 0.4:
        factors = [draft.over_sites("prod", test())]
    elif draft.rng.random() < 0.4:
        factors = [draft.test(value) for value in layout.values]
    if is_bit or draft.rng.random() < 0.3:
        angle = draft.angle()
        angle, condition = draft.spoiled(angle, "") if flawed else (angle, "")
        return draft.place(" * ".join(f"({factor})" for factor in (angle, *factors)), condition)
    return draft.guarded(both(*(f"{f} == 1" if f.startswith("prod") else f for f in factors)), flawed)


def value(draft, flawed):
    """A condition on one value, on a narrow range of it, or on how many sites have it."""
    value = draft.some_value()
    count = draft.rng.randint(1, min(draft.layout.size, 5))
    conditions = [draft.test(value), f"{draft.over_sites('sum', draft.test(value))} == {count}"]
    if value.domain is not VECTOR:
        conditions.append(f"abs({value.text} - {draft.pick(*value.domain.marks)}) < 0.015625")
    draft.guarded(draft.pick(*conditions), flawed)


def index(draft, flawed):
    """A loop cut in two at an index, where one half or one site may be missing or different."""
    cut, angle = draft.rng.randint(1, draft.layout.size - 1), draft.angle()
    if isinstance(draft.layout, Molecule):
        cut = draft.rng.randint(4, draft.layout.size + 1)
    turn = "ry({}) hub" if draft.layout.width == "pooled" else draft.pick(*draft.layout.turns)
    extra = draft.pick("", "", draft.test())
    if flawed and draft.rng.random() < 0.5:
        return draft.place(angle, both(f"@ {draft.pick('<', '!=')} {cut}", extra))
    halves = f"@ < {cut}", f"@ {'>' if flawed else '>='} {cut}"
    draft.layers.append([draft.loop(turn.format(angle), both(half, extra)) for half in halves])
    return None


def degree(draft, flawed):
    degree = draft.pick("degree[@]", "degree[@]", draft.over_sites("max", "degree[@]"))
    condition = f"{degree} {draft.pick('==', '>=', '>')} {draft.rng.randint(2, min(draft.layout.size, 10))}"
    draft.guarded(both(condition, draft.pick("", "", draft.test())), flawed)


def size(draft, flawed):
    size = draft.pick("len(g.nodes)", "len(g.edges)", draft.over_sites("sum", "1"))
    condition = f"{size} {draft.pick('==', '>=', '>')} {draft.rng.randint(4, draft.layout.size)}"
    draft.guarded(both(condition, draft.pick("", "", draft.test())), flawed)


def readout(draft, flawed):
    """A product that is tiny on most states, beside a term that is not."""
    layout, m = draft.layout, draft.expectation()
    power = 1 if layout.width == "wide" and layout.size > 12 else draft.pick(1, 2, 3, 5)
    factor = draft.pick(m, m, f"((1 + {m}) / 2)", f"({m} * cos({draft.weight()} / 4))")
    factor, condition = factor + (f" ** {power}" if power > 1 else ""), ""
    if flawed:
        site = draft.pick(draft.some_site(), layout.size - 1)
        factor, condition = draft.pick(
            (factor, f"@ != {site}"),
            (f"{factor} * (1 + (@ == {site}) * {m})", ""),
        )
    product = f"prod({factor} {draft.each}{only_if(condition)})"
    if layout.width == "wide" and layout.observables[0].startswith("Z") and draft.rng.random() < 0.2:
        product = f"expval(prod({draft.pick('Z', 'X')}(q[@]) {draft.each}{only_if(condition)}))"
    draft.output(
        draft.pick(f"{draft.weight()} + {product}", f"1 - {product}", f"cos(1 + {product})", product)
    )


PARTS = (ordering, comparison, extremum, symmetric, product, value, index, degree, size, readout)
KINDS = tuple(part.__name__ for part in PARTS)


@dataclass(frozen=True)
class Generated:
    seed: int
    kind: str
    group: str
    flawed: bool
    text: str


def generate(seed):
    """The kinds come in turn. One part of that kind, which may be flawed, stands among sound ones."""
    rng, part = random.Random(seed), PARTS[seed % len(PARTS)]
    layout = choose_layout(rng, part.__name__)
    draft, flawed = Draft(rng, layout), rng.random() < FLAWED
    part(draft, flawed)
    possible = [other for other in PARTS if isinstance(layout, Molecule) or other not in (degree, size)]
    for other in rng.sample(possible, rng.choice([0, 0, 1, 1, 2])):
        other(draft, False)
    # Past 20 qubits such a claim is undecided by design, unless the other parts imply it.
    if layout.width != "wide" and seed // len(PARTS) % ON_OUTPUTS == ON_OUTPUTS - 1:
        layout.claim_only_outputs()
    return Generated(seed, part.__name__, layout.group, flawed, draft.text())
