# A variational ground state of the Heisenberg ring, from SU(2)-invariant gates on two and three qubits.
# After East, Alonso-Linaje and Park, "All you need is spin". There is no input.
eqc: 1
name: heisenberg

constants: {depth: 4, dimers: 4, second: 0.0}
sets: {dimer: dimers}

qubits: q[dimer, 2]

symmetry:
  spin: SU(2) as spin(q)
  shift: C(dimer)

params:
  between[depth]: normal(0, 0.2)
  within[depth]: normal(0, 0.2)
  triple[depth, 2]: normal(0, 0.05)

define:
  next(c): (c + 1) % dimers
  nearest: sum(SS(q[c, 0], q[c, 1]) + SS(q[c, 1], q[next(c), 0]) for c in dimer)
  next_nearest: sum(SS(q[c, s], q[next(c), s]) for c in dimer, s in 2)

state:
  - singlet q[c, 0], q[c, 1] for c in dimer

circuit:
  - for d in depth:
      - heisenberg(between[d]) q[c, 1], q[next(c), 0] for c in dimer
      - heisenberg(within[d]) q[c, 0], q[c, 1] for c in dimer
      # Neighbouring triples overlap, so the shift survives only if they evolve together.
      - evolve(sum(triple[d, 0] * CHI(q[c, 0], q[c, 1], q[next(c), 0]) + triple[d, 1] * SS(q[c, 0], q[next(c), 0]) for c in dimer))

outputs:
  energy: expval(nearest + second * next_nearest) / 4

train:
  minimise: energy
