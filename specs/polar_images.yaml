# Has the shape in an image two lobes or three? It learns from unturned images, and is tested on turned ones.
# After West, Heredge, Sevior and Usman (arXiv:2311.05873). The image is sampled on rings. A Fourier transform
# makes a turn diagonal on the angle's wires, so any gate that is diagonal there is equivariant.
eqc: 1
name: polar_images

constants: {depth: 3, radial: 2, angular: 3, rings: 2 ** radial, spokes: 2 ** angular}

inputs:
  image: amplitude[rings, spokes]

qubits:
  - radius[radial]
  - angle[angular]

symmetry:
  turn:
    generators:
      - inputs:
          image[r in rings, s in spokes]: image[r, (s - 1) % spokes]
        qubits: p(-pi / 2 ** k) angle[k] for k in angular

params:
  w[depth + 1, radial, 3]: uniform(-pi, pi)
  readout[radial]: normal(0, 1)
  b: 0

blocks:
  qft(q):
    - for j in len(q):
        - h q[j]
        - control q[k] for k in j + 1..len(q) - 1: p(pi / 2 ** (k - j)) q[j]
    - swap q[j], q[len(q) - 1 - j] for j in len(q) // 2
  rotate(d):
    - rot(w[d, i, 0], w[d, i, 1], w[d, i, 2]) radius[i] for i in radial

state:
  - prepare(image) radius, angle
  - inverse: qft(angle)

circuit:
  - for d in depth:
      - rotate(d)
      - cz radius[i], radius[i + 1] for i in radial - 1
      - cz radius[radial - 1], angle[d % angular]
  - rotate(depth)

outputs:
  three: b + sum(readout[i] * expval(Z(radius[i])) for i in radial)

data:
  file: eqc:polar_images.npz

train:
  loss: cross_entropy
  epochs: 60
  batch_size: 32
  learning_rate: 0.05
