# A force field for any molecule, liquid or crystal. Each atom pools its neighbours into multipole moments, and
# small circuits turn these into many-body terms. Their Bloch vectors pass to the neighbours for a second round.
eqc: 1
name: forcefield

constants:
  reach: 4.5      # Å
  basis: 12       # radial functions
  channels: 24    # moments of each order
  modes: 16       # entries of the power spectrum for each order
  copies: 4       # circuits for each atom and round
  width: 32       # features of an atom
  neighbours: 12  # these three and the elements are measured on the data
  eV: 1
  binding: 0
sets: {element: [H, C, O, Cu, Ag, Au], round: 2, pair: 2}

inputs:
  atoms:
    nodes: {element: element, position: position}
    cutoff: reach

symmetry:
  translation: T(3)
  # A vector turns the two qubits of a pair in opposite senses, so reversing it exchanges them.
  rotation: O(3) as spin(q) with inversion swap q[p, 0], q[p, 1] for p in pair
  relabel: S(atoms.nodes)

params:
  embed[element, width]: normal(0, 1)
  filter[round, basis, channels]: normal(0, 2 / sqrt(basis))
  send[round, width, channels]: normal(0, width ** -0.5)
  mix[round, 1..3, 2, channels, modes]: normal(0, channels ** -0.5)
  aim[round, 3, 2 * copies, channels]: normal(0, channels ** -0.5)
  couple[round, copies, width]: normal(0, 0.05)
  hidden[round, width + channels + 3 * modes + 2 * copies, width]: normal(0, 0.1)
  bias[round, width]: 0
  back[round, width, width]: normal(0, 0.5 * width ** -0.5)
  gate[width, channels + 2 * copies]: normal(0, width ** -0.5)
  relay[channels + 2 * copies, channels]: normal(0, channels ** -0.5)
  read[width, width]: normal(0, width ** -0.5)
  out[width]: normal(0, 0.02)
  bind[element]: binding

circuits:
  sense(first, last, coupling):
    qubits: q[pair, 2]
    state:
      - singlet q[p, 0], q[p, 1] for p in pair
    circuit:
      - rv((-1) ** s * first[p]) q[p, s] for p in pair, s in 2
      - heisenberg(coupling) q[0, s], q[1, s] for s in 2
      - rv((-1) ** s * last[p]) q[p, s] for p in pair, s in 2
    value: "[concat(bloch(q[p, 0]) - bloch(q[p, 1]), [3 + expval(SS(q[p, 0], q[p, 1]))]) for p in pair]"

define:
  bloch(a): "[expval(X(a)), expval(Y(a)), expval(Z(a))]"

  # Arcs. Well inside the covalent distance the learned part stops changing, and a ZBL core takes over.
  r[e in atoms.arcs]: norm(e.vector)
  u[e in atoms.arcs]: e.vector / r[e]
  fade[e in atoms.arcs]: (1 - (r[e] / reach) ** 2) ** 2
  bond[e in atoms.arcs]: covalent_radius(e.source.element) + covalent_radius(e.target.element)
  seen[e in atoms.arcs]: bond[e] * (0.6 + softplus(10 * r[e] / bond[e] - 6) / 10)
  radial[e in atoms.arcs]: "[exp(-(basis * (sqrt(seen[e] / reach) - 0.35) / 0.65 - k - 0.5) ** 2 / 1.5) for k in basis]"
  # Orders 0 to 3 are rows 0, 1..3, 4..12 (a traceless matrix) and 13..19 (spherical harmonics).
  angular[e in atoms.arcs]: >-
    2 * fade[e] / sqrt(neighbours) * concat([1], u[e],
    flatten(outer(u[e], u[e]) - [(i == j) / 3 for i in 3, j in 3]), octupole(u[e][0], u[e][1], u[e][2]))
  octupole(x, y, z): >-
    [sqrt(10) * y * (3 * x * x - y * y), sqrt(240) * x * y * z, sqrt(6) * y * (5 * z * z - 1), 2 * z * (5 * z * z - 3),
    sqrt(6) * x * (5 * z * z - 1), sqrt(60) * z * (x * x - y * y), sqrt(10) * x * (x * x - 3 * y * y)] / 4
  zbl(a, b, d): >-
    14.3996 * a * b / d * dot([0.1818, 0.5099, 0.2802, 0.02817],
    exp(-[3.2, 0.9423, 0.4029, 0.2016] * d * (a ** 0.23 + b ** 0.23) / 0.4685))
  core(e): >-
    zbl(atomic_number(e.source.element), atomic_number(e.target.element), r[e])
    * relu(1 - (r[e] / bond[e]) ** 3) ** 3 * fade[e]

  # Round n, for an atom with moments m and features h.
  rows(m, order): "[m[order[k]] for k in len(order)]"
  power(m, order, w): "[1 for k in order] @ ((rows(m, order) @ w[0]) * (rows(m, order) @ w[1]))"
  dipole(m, w): rows(m, 1..3) @ w
  strained(m, v, w): "[m[4 + 3 * i + j] @ v for i in 3, j in 3] @ dipole(m, w)"
  sensed(m, h, n): >-
    [sense([dipole(m, aim[n, 0, 2 * c + p]) for p in pair],
    [strained(m, aim[n, 1, 2 * c + p], aim[n, 2, 2 * c + p]) for p in pair], couple[n, c] @ h) for c in copies]
  measured(s, i): flatten([s[c, p, i] for c in copies, p in pair])
  updated(m, h, s, n): >-
    h + silu(concat(h, m[0], power(m, 1..3, mix[n, 1]), power(m, 4..12, mix[n, 2]), power(m, 13..19, mix[n, 3]),
    measured(s, 3)) @ hidden[n] + bias[n]) @ back[n]

  h0[v in atoms.nodes]: embed[v.element]
  scalars0[v in atoms.nodes]: h0[v] @ send[0]
  m1[v in atoms.nodes]: sum(outer(angular[e], (radial[e] @ filter[0]) * scalars0[e.target]) for e in v.arcs)
  s1[v in atoms.nodes]: sensed(m1[v], h0[v], 0)
  h1[v in atoms.nodes]: updated(m1[v], h0[v], s1[v], 0)
  scalars1[v in atoms.nodes]: h1[v] @ send[1]
  vectors1[v in atoms.nodes]: "[(concat(m1[v][1 + i], measured(s1[v], i)) * (h1[v] @ gate)) @ relay for i in 3]"
  m2[v in atoms.nodes]: >-
    sum(outer(angular[e], (radial[e] @ filter[1]) * (scalars1[e.target] + u[e] @ vectors1[e.target])) for e in v.arcs)
  h2[v in atoms.nodes]: updated(m2[v], h1[v], sensed(m2[v], h1[v], 1), 1)

outputs:
  # The factor gives an atom without neighbours exactly its reference energy.
  energies[v in atoms.nodes]: >-
    (bind[v.element] + silu(h2[v] @ read) @ out) * tanh(4 * sum(fade[e] for e in v.arcs))
    + eV / 2 * sum(core(e) for e in v.arcs)
  energy: sum(energies)

data:
  file: eqc:alloy.extxyz
  columns: {energies: false}
  units: {energy: eV, length: angstrom}
  infer: {element: elements, neighbours: neighbours, eV: electronvolt, binding: binding}

train:
  loss: length
  loss_weights: {energy: 1, forces: 1, stress: 1}
  split: {validation: 0.05, test: 0.05}
  optimiser: soap
  learning_rate: 0.01
  schedule: cosine
  warmup: 0.03
  clip: 1
  weight_decay: 0.01  # with less, hot dynamics finds holes in the energy
  batch_nodes: 120
  budget: {epochs: 600, steps: 32000, arcs: 6e7}
