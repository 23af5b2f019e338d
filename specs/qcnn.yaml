# The phase of a bond-alternating Heisenberg ring, from its ground state, by a QCNN with measured pooling.
# After Cong, Choi and Lukin, "Quantum convolutional neural networks". Pooling measures every other wire, and
# the outcome chooses a gate on its neighbours. Flipping every spin exchanges the two choices.
eqc: 1
name: qcnn

constants: {levels: 3, n: 2 ** levels}

inputs:
  psi: state[q]

qubits: q[n]

symmetry:
  magnetisation: U(1) as sum(Z(q[i]) for i in n)
  flip:
    generators:
      - qubits: x q[i] for i in n

params:
  w[levels - 1, 2, 2]: normal(0, 0.5)
  pooling[levels - 1]: normal(0, 0.5)
  r[2]: [0, 2]

blocks:
  convolve(w, a, b):
    - xy(w[0]) a, b
    - rzz(w[1]) a, b
  pool(t, left, middle, right):
    - if measure(middle): givens(t) left, right
    - else: givens(-t) left, right
  # At this level only every `stride`-th wire is still in use.
  layer(level, stride):
    - for shift in 2, i in n / (2 * stride):
        - convolve(w[level, shift], q[(2 * i + shift) * stride], q[(2 * i + shift + 1) * stride % n])
    - for i in n / (2 * stride):
        - pool(pooling[level], q[2 * i * stride], q[(2 * i + 1) * stride], q[(2 * i + 2) * stride % n])

state:
  - prepare(psi) q

circuit:
  - layer(level, 2 ** level) for level in levels - 1

outputs:
  topological: r[0] + r[1] * expval(SS(q[0], q[n / 2]))

data:
  file: eqc:su2_qcnn.npz

train:
  loss: cross_entropy
  epochs: 150
  batch_size: 64
  learning_rate: 0.05
