# A control for qm9_best: message passing in place of the circuit, with as many weights and no qubits.
eqc: 1
extends: qm9_best

constants: {depth: null, entangle: null, width: 8, atom_width: 12}

qubits: null
encodings: null
circuit: null

params:
  turn: null
  theta: null
  theta_atom: null
  start[width, features]: normal(0, 0.5)
  w_own[3, width, width]: normal(0, 0.5 / sqrt(width))
  w_heard[3, width, width]: normal(0, 0.5 / sqrt(width))
  gain[3, bond, width]: normal(0, 1)
  bias[3, width]: 0
  w_atom[atom_width, width]: normal(0, 1 / sqrt(width))
  b_atom[atom_width]: 0

define:
  share: null
  coupling: null
  bloch: null
  heard(x, d, v): sum(gain[d, a.bond] * x[a.source] for a in mol.arcs if a.target == v)
  step(x, d, v): x[v] + silu(w_own[d] @ x[v] + w_heard[d] @ heard(x, d, v) + bias[d])
  x0[v in mol.nodes]: start @ kind[v]
  x1[v in mol.nodes]: step(x0, 0, v)
  x2[v in mol.nodes]: step(x1, 1, v)
  x3[v in mol.nodes]: step(x2, 2, v)
  atom[v in mol.nodes]: silu(w_atom @ x3[v] + b_atom)
