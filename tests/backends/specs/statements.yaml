# Every kind of statement, operator and measurement.
eqc: 1
constants: {n: 4}
sets: {site: n, odd: [1, 3]}
inputs:
  x: real[site]
  pixels: amplitude[2]
  flag: 0..1
qubits: q[site], spare[2]
symmetry:
  mirror: D(site)
params:
  w[8]: normal(0, 1)
define:
  ring: sum(Z(q[i]) * Z(q[(i + 1) % n]) for i in site)
  bond[i in site]: SS(q[i], q[(i + 1) % n])
  count: sum(N(q[i]) for i in site)
blocks:
  layer(angle, wires):
    - ry(angle) q[i] for i in wires
  twice(operator, k):
    - evolve(w[i] * operator) for i in k
    - layer(w[k], odd)
state:
  - prepare(pixels) spare[1]
  - singlet q[2], q[0]
  - prepare([w[0], -1, 0, x[0]]) q[3], q[1]
circuit:
  - layer(x[0], site)
  - layer(0.3, 2..3)
  - twice(ring, 2)
  - twice(X(q[0]) * Y(q[2]) * Z(q[3]) * X(spare[1]) + 3, 1)
  - evolve(w[1] * bond[0] + w[2] * bond[2])
  - evolve(w[3] * X(q[1]) - x[1] * Z(q[1]) + 0 * X(q[0]) * Y(q[1]))
  - evolve(sum(w[i] * bond[i] for i in site) + x[2] * CHI(q[0], q[1], q[3]), steps=2, order=2)
  - evolve(ring - mean(x[i] * X(q[i]) for i in site) / 2, steps=3)
  - evolve(w[4] * (X(q[0]) * Z(q[0]) * Z(q[1]) + Z(q[0]) * X(q[0]) * Z(q[1]) + SWAP(q[0], q[1]) ** 3))
  - evolve(twirl(mirror, w[5] * Y(q[0]) * Y(q[1])) + twirl(mirror, Y(q[0])))
  - evolve(sum(Z(q[i]) / x[i] for i in site if x[i] > 0) + (Z(q[0]) if w[0] > 0 else 1))
  - if flag:
      - h q[0]
  - else:
      - cx q[0], q[1]
  - if x[3] > w[6]:
      - swap q[0], spare[1]
      - h q[1]
  - else:
      - cx q[2], q[1]
      - rv([1, w[7], 0]) q[3]
  - breaks mirror:
      - rx(w[7]) q[1 if flag else 2]
  - x spare[0]
outputs:
  energy: expval(x[0] - ring / 2 + prod(X(q[i]) for i in odd) + w[0] * bond[1] * bond[1] + I)
  weight[k in 0..n]: probability(count, k)
  tilted: probability(X(q[0]) + 2 * Y(q[2]), -1) + probability(bond[0], -3) + probability(count, 0.5) + probability(I, 1)
  spin: probability(sum(bond[i] for i in site) + SS(q[0], spare[1]) * 0 + 0.5 * (Z(spare[1]) - 1), 4)
  chosen: expval(X(q[0])) if expval(Z(q[1])) > 0.4 else expval(Y(q[2]) if expval(Z(q[1])) < 0.45 else 2)
  peak: max(expval(Z(q[i])) for i in site if expval(X(q[i])) < 0.2) + expval(Z(spare[1]))
