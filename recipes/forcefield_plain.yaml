# A control: `forcefield` with every circuit's value replaced by zeros.
eqc: 1
name: forcefield_plain
extends: forcefield

symmetry: {rotation: O(3)}
circuits: null
define:
  bloch(a): null
  sense(first, last, coupling): "[0 for p in pair, i in 4]"
