# Z2 lattice gauge theory on a torus: one gauge-invariant circuit gives the ground state at every coupling.
eqc: 1
constants: {rows: 2, columns: 3, depth: 4}
sets:
  row: rows
  column: columns
  way: [right, down]

inputs:
  coupling: real(0, 1)

qubits: q[row, column, way]  # The two links that leave each vertex

define:
  plaquette[r in row, c in column]: >-
    Z(q[r, c, right]) * Z(q[r, (c + 1) % columns, down]) * Z(q[(r + 1) % rows, c, right]) * Z(q[r, c, down])
  magnetic: sum(plaquette[r, c] for r in row, c in column)
  electric: sum(X(q[r, c, w]) for r in row, c in column, w in way)
  powers: "[coupling ** k for k in 3]"

symmetry:
  gauge:
    generators:
      - for: r in row, c in column  # Flip the four links of any one vertex
        qubits:
          - x q[r, c, w] for w in way
          - x q[r, (c - 1) % columns, right]
          - x q[(r - 1) % rows, c, down]
  shift: C(row) * C(column)

# Each angle is a polynomial in the coupling. It starts as a step of an anneal from the electric side.
params:
  gamma[depth, k in 3]: normal(-0.4 if k == 1 else 0, 0.02)
  beta[depth, k in 3]: normal(-0.25 if k == 0 else 0, 0.02)

state:
  - h q[r, c, w] for r in row, c in column, w in way

circuit:
  - for d in depth:
      - evolve(dot(gamma[d], powers) * magnetic)
      - evolve(dot(beta[d], powers) * electric)

outputs:
  energy: -expval(coupling * magnetic + (1 - coupling) * electric)

data: {file: "eqc:z2_gauge.csv"}
train: {minimise: energy, epochs: 0, refine: 150}
