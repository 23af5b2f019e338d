# Is the shape in an image a line or a ring? Flipping, turning or transposing the image changes nothing.
# After West, Sevior and Usman, and Chang et al., on reflection- and p4m-equivariant classifiers.
eqc: 1
name: images

constants: {depth: 4, bits: 3, side: 2 ** bits}

inputs:
  image: amplitude[side, side]

qubits:
  - row[bits]
  - column[bits]

symmetry:
  p4m:
    generators:
      - inputs:
          image[i in side, j in side]: image[side - 1 - i, j]
        qubits: x row[k] for k in bits
      - inputs:
          image: transpose(image)
        qubits: swap row[k], column[k] for k in bits

params:
  turn[depth, bits]: uniform(-1, 1)
  link[depth, pairs(bits)]: uniform(-1, 1)
  across[depth, bits]: uniform(-1, 1)
  w[2, bits]: normal(0, 1)
  b: 0

blocks:
  along(d, axis):
    - rx(turn[d, k]) axis[k] for k in bits
    - rzz(link[d, k, l]) axis[k], axis[l] for (k, l) in pairs(bits)

state:
  - prepare(image) row, column

circuit:
  - for d in depth:
      - along(d, row)
      - along(d, column)
      - rxx(across[d, k]) row[k], column[k] for k in bits

outputs:
  ring: b + sum(expval(twirl(p4m, w[0, k] * X(row[k]) + w[1, k] * X(row[k]) * X(column[k]))) for k in bits)

data:
  file: eqc:images.npz

train:
  loss: cross_entropy
  epochs: 100
  batch_size: 32
  learning_rate: 0.05
