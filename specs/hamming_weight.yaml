# Which of three sectors is a point in? Givens rotations keep the Hamming weight, so two ones stay two.
# The conserved quantity acts on the qubits alone, not on the data.
eqc: 1
name: hamming_weight

constants: {depth: 4, n: 6}
sets:
  sector: [east, north, south]

inputs:
  point: real(-1, 1)[2]

qubits: q[n]

symmetry:
  weight: U(1) as sum(N(q[i]) for i in n)

params:
  gain[depth, 2]: 1
  turn[depth, n - 1]: uniform(-pi, pi)
  phase[depth]: normal(0, 0.5)
  sharpness: 5

encodings:
  load(d):
    - givens(gain[d, k] * point[k]) q[3 * k], q[3 * k + 1] for k in 2

state:
  - x q[0]
  - x q[3]

circuit:
  - for d in depth:
      - load(d)
      - givens(turn[d, i]) q[i], q[i + 1] for i in n - 1 ordered by i % 2
      - cp(phase[d]) q[2], q[3]

outputs:
  logits[sector]: sharpness * [expval(N(q[2 * k]) + N(q[2 * k + 1])) for k in 3]

data:
  file: eqc:hamming_weight.csv

train:
  loss: cross_entropy
  epochs: 100
  batch_size: 32
  learning_rate: 0.05
