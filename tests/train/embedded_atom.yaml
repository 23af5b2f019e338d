# A small classical force field that uses everything a force field can take from its data.
eqc: 1
constants: {reach: 4, neighbours: 12, eV: 1, binding: 0}
sets: {element: [H, C, O], shell: 4}
inputs:
  atoms:
    nodes: {element: element, position: position}
    cutoff: reach
params:
  pair[element, element, shell]: normal(0, 0.3)
  bind[element]: binding
define:
  fade(e): (1 - dot(e.vector, e.vector) / reach ** 2) ** 3
  density[v in atoms.nodes]: sum(fade(e) for e in v.arcs)
outputs:
  energies[v in atoms.nodes]: >-
    bind[v.element] * tanh(20 * density[v]) + eV * density[v] ** 2 / neighbours
    + sum(fade(e) * sum(pair[v.element, e.target.element, k] * cos(k * norm(e.vector)) for k in shell) for e in v.arcs)
  energy: sum(energies)
data:
  file: eqc:alloy.extxyz
  units: {energy: eV, length: angstrom}
  infer: {element: elements, neighbours: neighbours, eV: electronvolt, binding: binding}
train: {batch_nodes: 40, budget: {steps: 400}, learning_rate: 0.05, schedule: cosine, average: 0.9}
