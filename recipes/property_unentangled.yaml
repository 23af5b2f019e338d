# A control: `property` without its entangling gate, so that no atom learns anything of its neighbours.
eqc: 1
name: property_unentangled
extends: property

circuits:
  exchange(own, other, coupling):
    qubits: q[2]
    circuit:
      - rv(concat(own, [0])) q[0]
      - rv(concat(other, [0])) q[1]
    value: "[expval(X(q[0])), expval(Y(q[0])), expval(Z(q[0]))]"
