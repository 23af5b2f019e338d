# A DNA classifier that gives a read and its reverse complement the same score.
eqc: 1
constants: {n: 7, depth: 2}
sets:
  site: n
  base: [A, C, G, T]

inputs:
  read: base[site]

qubits: q[site]

symmetry:
  strand:
    generators:
      - sets:
          site[i]: n - 1 - i
          base[b]: partner[b]
        qubits: x q[i] for i in site

params:
  turn[depth, base]: normal(0, 0.5)
  step[depth, base, base]: normal(0, 0.5)
  readout[2]: [0, 1]

define:
  partner[base]: [T, G, C, A]
  # The other strand reads the step from a to b as one from b's partner to a's.
  both_strands(w, a, b): w[a, b] + w[partner[b], partner[a]]

encodings:
  bases(d):
    - for i in site:
        - rx(turn[d, read[i]] + turn[d, partner[read[i]]]) q[i]
        - ry(turn[d, read[i]] - turn[d, partner[read[i]]]) q[i]
  steps(d):
    - rzz(both_strands(step[d], read[i], read[i + 1])) q[i], q[i + 1] for i in n - 1

state:
  - h q[i] for i in site

circuit:
  - for d in depth:
      - bases(d)
      - steps(d)

outputs:
  motif: readout[0] + readout[1] * sum(expval(X(q[i])) for i in site)

data: {file: "eqc:dna.csv"}
train: {loss: cross_entropy, learning_rate: 0.1, epochs: 100, refine: 0}
