eqc: 1
name: sum
sets:
  el:
    - H
    - O
inputs:
  g:
    nodes:
      element: el
      x: real
params:
  w[el]: normal(0, 1)
  b[el]: 0
outputs:
  e: sum(sin(w[v.element] * v.x) + b[v.element] for v in g.nodes)
data:
  file: graphs.jsonl
train:
  epochs: 6
  batch_size: 4
