# Are four points strung along a line or spread out? Moving, turning or relabelling them changes nothing.
# Each point has a singlet pair, and the generators are twirled over the relabellings.
eqc: 1
name: point_cloud

constants: {depth: 2, points: 4, hidden: 4}
sets: {point: points}

inputs:
  x: position[point]

qubits: q[point, 2]

symmetry:
  translation: T(3)
  rigid: SO(3) * S(point) as spin(q)

params:
  alpha[depth]: 1
  mix[depth, 2]: normal(0, 0.5)
  w1[hidden, 4]: normal(0, 1)
  b1[hidden]: 0
  w2[hidden]: normal(0, 1)
  b2: 0

define:
  centre: mean(x[p] for p in point)
  radius: sqrt(mean(dot(x[p] - centre, x[p] - centre) for p in point))
  pair[i in point, j in point, s in 2]: expval(SS(q[i, 0], q[j, s]))
  features: >-
    [mean(pair[i, i, 1] for i in point),
     mean(pair[i, j, 0] for (i, j) in pairs(point)),
     mean(pair[i, j, 0] ** 2 for (i, j) in pairs(point)),
     max(pair[i, j, 1] for i in point, j in point if i != j)]

encodings:
  encode(d):
    - rv(alpha[d] * (x[p] - centre) / radius) q[p, 0] for p in point

state:
  - singlet q[p, 0], q[p, 1] for p in point

circuit:
  - for d in depth:
      - encode(d)
      - evolve(twirl(rigid, mix[d, 0] * SS(q[0, 0], q[1, 0]) + mix[d, 1] * SS(q[0, 0], q[1, 1])))

outputs:
  line: dot(w2, tanh(w1 @ features + b1)) + b2

data:
  file: eqc:point_cloud.npz

train:
  loss: cross_entropy
  epochs: 60
  batch_size: 32
  learning_rate: 0.05
