# A covariant quantum kernel, which learns whether two loops of four phases enclose the same flux.
# After Glick et al., "Covariant quantum kernels for data with group structure". The kernel is the fidelity
# of two feature states, and training finds the fiducial state that they start from.
eqc: 1
name: kernel

constants: {n: 4, depth: 3}
sets: {link: n}

inputs:
  x: real[link]
  y: real[link]

qubits: q[link]

symmetry:
  loop: D(link)
  shift:  # Adding one phase to a link of both loops.
    algebra:
      - for: k in link
        inputs:
          x: onehot(k, link)
          y: onehot(k, link)

params:
  gamma[depth]: uniform(0, 1)
  beta[depth]: uniform(-1, 0)

blocks:
  feature(phase):
    - h q[i] for i in link
    - for d in depth:
        - rzz(gamma[d]) q[i], q[(i + 1) % n] for i in link
        - rx(beta[d]) q[i] for i in link
    - rz(phase[i]) q[i] for i in link

circuit:
  - feature(x)
  - inverse: feature(y)

outputs:
  same: probability(sum(N(q[i]) for i in link), 0)

data:
  file: eqc:kernel.npz

train:
  scaling: none
  epochs: 60
  learning_rate: 0.05
