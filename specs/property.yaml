# Any property of a molecule, from its bonds alone. An atom learns of its neighbours only through two-qubit
# circuits: each end of a bond turns a qubit, the bond entangles the two, and the atom measures its own.
eqc: 1
name: property

constants:
  width: 96   # features of an atom
  copies: 32  # circuits for each arc and round
sets:
  target: 1   # training gives it an entry for each --target
  round: 3
  common: [5, 6, 7, 8, 9, 14, 15, 16, 17, 35, 53]  # other elements are known by their mass and outer electrons
  bond: [single, aromatic, double, triple, other]
  hybrid: [sp, sp2, sp3, other]

inputs:
  mol:
    nodes: {atomic_number: 1..118, mass: positive real, outer_electrons: real, degree: real, hydrogens: real,
      charge: real, hybridisation: hybrid, aromatic: 0..1, rings: real, ring_size: real, chirality: -1..1,
      acidic: 0..1, basic: 0..1, partial_charge: real, logp: real, refractivity: real, polar_area: real}
    edges: {bond: bond, conjugated: 0..1, in_ring: 0..1, geometry: -1..1}

symmetry:
  relabel: S(mol.nodes)

params:
  embed[42, width]: normal(0, 0.3)
  aim[round, 2, width, 2 * copies]: normal(0, width ** -0.5)
  couple[round, 8, copies]: normal(0, 0.1)
  hidden[round, width + 3 * copies, width]: normal(0, (width + 3 * copies) ** -0.5)
  bias[4, width]: 0
  back[round, width, width]: normal(0, 0.5 * width ** -0.5)
  read[width, width]: normal(0, width ** -0.5)
  top[width + 1, width]: normal(0, (2 * width) ** -0.5)
  out[width + 1, target]: normal(0, 0.3 * width ** -0.5)

circuits:
  exchange(own, other, coupling):
    qubits: q[2]
    circuit:
      - rv(concat(own, [0])) q[0]
      - rv(concat(other, [0])) q[1]
      - heisenberg(coupling) q[0], q[1]
    value: "[expval(X(q[0])), expval(Y(q[0])), expval(Z(q[0]))]"

define:
  # Everything that the model sees is bounded, so that an unusual atom cannot throw a prediction far off.
  near(x, values): "[exp(-8 * (x - k) ** 2) for k in values]"
  atom(v): >-
    concat(near(v.atomic_number, common), near(v.degree, 0..4), near(v.hydrogens, 0..3), near(v.ring_size, 3..7),
    onehot(v.hybridisation), [v.aromatic, v.acidic, v.basic, v.chirality / 4],
    2 * tanh([v.mass / 200, v.outer_electrons / 12, v.charge, v.charge ** 2 / 2, v.rings / 2, 2 * v.partial_charge,
    v.logp, v.refractivity / 10, v.polar_area / 40]))
  link[e in mol.arcs]: concat(onehot(e.bond), [e.conjugated, e.in_ring, e.geometry])
  normed(h): h / sqrt(mean(h * h) + 0.001)

  # Round n. At a coupling of pi / 8, half of each qubit's state passes to the other.
  angles(h, n): "[normed(h) @ aim[n, end] for end in 2]"
  axis(a, c): "[a[c], a[copies + c]]"
  heard(a, e, n): >-
    flatten([exchange(axis(a[e.source][0], c), axis(a[e.target][1], c), pi / 8 + (link[e] @ couple[n])[c])
    for c in copies])
  updated(h, m, v, n): h + silu(concat(normed(h), sum(m[e] for e in v.arcs)) @ hidden[n] + bias[n]) @ back[n]

  h0[v in mol.nodes]: atom(v) @ embed
  a0[v in mol.nodes]: angles(h0[v], 0)
  m0[e in mol.arcs]: heard(a0, e, 0)
  h1[v in mol.nodes]: updated(h0[v], m0, v, 0)
  a1[v in mol.nodes]: angles(h1[v], 1)
  m1[e in mol.arcs]: heard(a1, e, 1)
  h2[v in mol.nodes]: updated(h1[v], m1, v, 1)
  a2[v in mol.nodes]: angles(h2[v], 2)
  m2[e in mol.arcs]: heard(a2, e, 2)
  h3[v in mol.nodes]: updated(h2[v], m2, v, 2)

  # Halfway between a sum and a mean over the atoms, since a property may grow with size or not.
  size: sum(1 for v in mol.nodes) / 20
  pooled: concat(sqrt(size) * mean(silu(normed(h3[v]) @ read) for v in mol.nodes), [2 * log(size)])

outputs:
  y[t in target]: (concat(tanh(pooled @ top + bias[3]), [1]) @ out)[t]

data:
  file: eqc:qm9_12k.csv
  targets: [gap]
  infer: {target: targets}

train:
  scaling: standard
  optimiser: soap
  learning_rate: 0.004
  schedule: cosine
  warmup: 0.03
  clip: 1
  weight_decay: 0.01
  average: 0.99
  batch_size: 32
  budget: {epochs: 25, nodes: 3e7}
