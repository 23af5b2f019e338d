# A quantum state as input, and outcomes of operators that are not diagonal.
eqc: 1
inputs:
  psi: state[q]
  axis: vector
qubits: ["q[3]", spare]
params:
  w[2]: normal(0, 1)
state:
  - prepare(psi) q
circuit:
  - heisenberg(w[0]) q[2], q[0]
  - cry(w[1]) q[1], spare
define:
  n: axis / norm(axis)
outputs:
  singlet: probability(SS(q[0], q[1]), -3)
  along: probability(n[0] * X(spare) + n[1] * Y(spare) + n[2] * Z(spare), 1)
  sideways: probability(Y(q[0]) + Y(q[2]), 0)
  chirality: expval(CHI(q[0], q[1], q[2]))
