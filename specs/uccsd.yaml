# The ground state of H2 by UCCSD, which conserves the number of electrons and their total spin.
# The integrals are in hartree, over the Hartree-Fock orbitals of the STO-3G basis at 0.7414 Å.
eqc: 1
name: uccsd

constants: {repulsion: 0.713754}
sets: {orbital: 2, occupied: 0..0, virtual: 1..1, spin: [up, down]}

qubits: q[orbital, spin]

symmetry:
  number: U(1) as sum(E(p, p) for p in orbital)
  spin:  # The third component is the commutator of these two.
    algebra:
      - qubits: (flip + dagger(flip)) / 2
      - qubits: (flip - dagger(flip)) / 2j

params:
  single[virtual, occupied]: normal(0, 0.1)
  double[virtual, occupied, virtual, occupied]: normal(0, 0.1)

define:
  one_body[orbital, orbital]: [[-1.2524636, 0], [0, -0.4759487]]
  two_body[orbital, orbital, orbital, orbital]:  # (pr|tu)
    - [[[0.6744888, 0], [0, 0.6634681]], [[0, 0.1812888], [0.1812888, 0]]]
    - [[[0, 0.1812888], [0.1812888, 0]], [[0.6634681, 0], [0, 0.6973938]]]
  flip: sum(create(q[p, up]) * annihilate(q[p, down]) for p in orbital)
  E(p, r): sum(create(q[p, s]) * annihilate(q[r, s]) for s in spin)
  e(p, r, t, u): >-
    sum(create(q[p, s]) * create(q[t, z]) * annihilate(q[u, z]) * annihilate(q[r, s])
    for s in spin, z in spin if s != z or (p != t and r != u))
  H: >-
    repulsion + sum(one_body[p, r] * E(p, r) for p in orbital, r in orbital)
    + sum(two_body[p, r, t, u] * e(p, r, t, u) for p in orbital, r in orbital, t in orbital, u in orbital) / 2

blocks:
  excite(amplitude, T): evolve(1j * amplitude * (T - dagger(T)))

state:
  - x q[i, s] for i in occupied, s in spin

circuit:
  - excite(double[a, i, b, j], e(a, i, b, j)) for a in virtual, i in occupied, b in virtual, j in occupied
  - excite(single[a, i], E(a, i)) for a in virtual, i in occupied

outputs:
  energy: expval(H)

train:
  minimise: energy
