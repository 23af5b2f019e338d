# The EDU graph circuit whose atom encoding is learned by a small network.
eqc: 1
extends: qm9_encodings

constants:
  # The features of that fixed encoding, one-hot. 2: a network of 50 weights. 3: one of 46.
  encoding: 2
  features: 9 if encoding == 2 else 8
  hidden: 4

params:
  w_hidden[hidden, features]: uniform(-1 / sqrt(features), 1 / sqrt(features))
  b_hidden[hidden]: uniform(-1 / sqrt(features), 1 / sqrt(features))
  w_angle[2, hidden]: uniform(-1 / sqrt(hidden), 1 / sqrt(hidden))
  b_angle[2]: uniform(-1 / sqrt(hidden), 1 / sqrt(hidden))

define:
  bonding(v): concat([v.aromatic], onehot(v.hybridisation))
  others(v): "[onehot(v.hydrogens)[k] if encoding == 2 else bonding(v)[k] for k in features - 4]"
  neurons(v): relu(w_hidden @ concat(onehot(v.outer_electrons), others(v)) + b_hidden)
  angles(v): 2 * pi * sigmoid(w_angle @ neurons(v) + b_angle)
