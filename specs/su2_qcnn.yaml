# The phase of a bond-alternating Heisenberg ring, from its ground state, by an SU(2)-equivariant QCNN.
# After Nguyen et al., "Theory for equivariant quantum neural networks". Pooling drops every other wire.
eqc: 1
name: su2_qcnn

constants: {levels: 3, repeats: 2, n: 2 ** levels}

inputs:
  psi: state[q]

qubits: q[n]

symmetry:
  spin: SU(2) as spin(q)

params:
  w[levels - 1, repeats, 2]: normal(0, 0.5)
  r[2]: [0, 2]

blocks:
  # At this level only every `stride`-th wire is still in use.
  convolve(level, stride):
    - for k in repeats, shift in 2:
        - for i in n / (2 * stride):
            - heisenberg(w[level, k, shift]) q[(2 * i + shift) * stride], q[(2 * i + shift + 1) * stride % n]

state:
  - prepare(psi) q

circuit:
  - convolve(level, 2 ** level) for level in levels - 1

outputs:
  topological: r[0] + r[1] * expval(SS(q[0], q[n / 2]))

data:
  file: eqc:su2_qcnn.npz

train:
  loss: cross_entropy
  epochs: 150
  batch_size: 64
  learning_rate: 0.05
