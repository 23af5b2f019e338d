# Names that Python, the SDKs and the emitted helpers also have, and labels that look like code.
eqc: 1
constants: {np: 2, len: 3, Gate: 1, range: 2, seed: 4, qml: 1, cirq: 1, predict: 5}
sets:
  sum_: np
  class: ["'); raise SystemExit#", 'a"""\', "{0}", "é\u202e"]
  Z_: len
  list: [1, 0]
inputs:
  lambda: real[np]
  params: real
  shots: class
  inputs: real
  self: real
  qc: real
qubits: def[np], final
params:
  None[class]: normal(0, seed)
  file: 1
define:
  xp: sin(params) + Gate + qml + cirq + predict
  sorted[with in list]: lambda[with] * xp
blocks:
  circuit(basis, diagonal):
    - for __debug__ in diagonal ordered by -__debug__:
        - edu def[__debug__], final:
            basis(edu):
              - rx(basis + None[shots]) edu
            diagonal(_, yield):
              - rzz(sorted[__debug__]) _, yield
  def():
    - ry(None["'); raise SystemExit#"] + None["{0}"] * inputs + self * qc) final
  np():
    - rx(file + import) def[import] for import in range
circuit:
  - def()
  - np()
  - circuit(file, list)
outputs:
  return: expval(Z(final)) + mean(expval(Z(def[mean_])) for mean_ in sum_)
  outputs[float in class]: None[float] + max(int for int in Z_)
