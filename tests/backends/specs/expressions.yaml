# Every kind of set, look-up, condition and reduction, with no qubits.
eqc: 1
constants: {n: 4, half: 0.5}
sets:
  site: n
  shifted: -2..1
  kind: [low, "N+", high]
  rare: [high, low]
  odd: [3, 1]
  link: "[(0, 1), (2, 0), (3, 1)]"
  pair: pairs(site)
  cell: grid(2, 2)
  corner: orbit(square, cell[0], cell[1])
  none: 0
symmetry:
  square: D4(cell) on outputs
inputs:
  x: real[site]
  u: vector
  m: symmetric real[site, site]
  k: kind
  ks: rare[2]
  at: site
  size: positive real
  bounded: real(-1, 2)
params:
  w[site]: normal(0, 1)
  by_kind[kind]: [1, 2, 3]
  by_shift[i in shifted]: uniform(i, i + 1)
  by_odd[odd]: normal(1, 0.5) frozen
  by_link[link]: uniform(0, 1)
  by_pair[(i, j) in pair]: i + 2 * j
  by_corner[corner]: normal(0, 1)
  dense[3, site]: normal(0, half)
  one: third
define:
  third: 1 / 3
  order[kind]: [1, 1.5, 2]
  inverse[i in site, j in site]: 1 / (i - j)
  layer(a, b): tanh(a @ b)
  total(values, over): sum(values[i] for i in over)
  hidden: layer(dense, x)
outputs:
  arithmetic: (1 - (n - x[0])) / (half * (x[1] - -w[0])) + 7 // 2 - 7 % 3 - -2 ** 2 + (-2) ** at + 2 ** -at + size ** x[0]
  powers: (at + 1) ** -1 + (x[0] ** 2) ** 3 + 2 ** 3 ** half + -x[1] ** 2
  truth: (x[0] > 0) + (x[0] > 0) + (0 < at < 3) + (not x[1] > 0 and w[0] > 0 or at == 1) + ((at < 2) == (at < 1))
  smooth: sin(x[0]) + cos(x[1]) + tan(x[2]) + sinh(w[0]) + cosh(w[1]) + exp(w[2]) + log(size) + sqrt(size) + atan2(x[0], w[0]) + atan(x[0]) + asin(tanh(x[0])) + acos(tanh(w[0]))
  kinked: abs(x[0]) + sign(x[1]) + floor(x[2]) + ceil(w[0]) + minimum(x[0], 0.1) + max(x[0], w[0], 0) + relu(x[3]) + 2 / sigmoid(x[0] + 1) + 1 / silu(size + 1) + softplus(w[1]) + bounded
  others: log2(size) + log10(size) + log1p(w[0] ** 2) + expm1(w[1]) + arctan2(w[0], x[0]) + round(3 * x[0]) + clip(w[2], w[0], 9) + (at in (1, k == high))
  vectors: dot(u, hidden) + norm(u) + norm(0 * u) + cross(u, hidden)[1] + outer(u, x)[2, 3] + transpose(dense)[3, 1] + concat(u, x)[5] + softmax(x)[2] + (u @ dense)[0] + (dense @ m)[1, 1] + u @ u
  labels: by_kind[k] + by_kind[ks[0]] + by_kind["N+"] + order[k] + (k == high) + (k < ks[1]) + onehot(k) @ by_kind + onehot(at + 1, 6)[2] + sum(by_kind[b] for b in rare) + by_kind[low if at > 1 else high]
  lookups: by_shift[-1] + by_shift[at - 2] + by_odd[1] + by_link[2, 0] + by_pair[3, 1] + by_corner[1, 0] + w[(at + 1) % n] + w[n / 2] + odd[0] + link[1][0] + pair[2, 1] + shifted[at]
  tuples: sum(by_link[p] * (2 * p)[0] + by_pair[p] + p[1] for p in link) + sum(by_corner[a, b] * a for (a, b) in corner)
  members: (at in odd) + ((2, 0) in link) + (k in rare) + len(pair) + len(x)
  sums: sum(x) + mean(dense) + max(x * w) + min(m) + prod(u) + total(w, odd) + sum(inverse[i, j] * m[i, j] for i in site, j in i + 1..n - 1)
  filtered: sum(x[i] for i in site if w[i] > 0) + mean(x[i] for i in site if x[i] > 0) + max(x[i] for i in site if x[i] < w[i]) + min(w[i] for i in site if x[i] > 99) + prod(w[i] for i in site if i != at and x[i] > 0)
  guarded: sum(x[i + 1] if i + 1 < n else 0 for i in site) + (sqrt(x[0]) if x[0] > 0 else log(-x[0])) + sum(by_pair[i, j] for i in site, j in site if x[i] > 0 and i != j)
  empty: sum(1 for i in none) + prod(2 for i in none) + mean(1 for i in none) + max(3 for i in none)
  hollow: vector = sum(u for i in none) + prod(u for i in site if i > 9) + (u if at > 9 else 2) + max(i * u for i in site) + mean(u * x[i] for i in site if x[i] > 99)
  table[i in site, b in kind]: x[i] * order[b] + sums
  scores[3]: hidden + [one, w[0], 2] + [i * x[i] for i in 3]
  steps[(a, b) in link]: a - b
