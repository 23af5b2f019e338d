"""Samples and weights: validating, padding, unpadding and drawing them.

Start at `encode`, which turns samples as users write them into padded arrays; `decode` goes back.
`arrays` makes the same from whole arrays, and `tables` lets a reader give a graph by column.
`weights` validates and initialises weights, and `scaling` explains the entries that training adds to them.
`draw` makes random samples and weights, and `retry` finds weights at which a model is defined.
`dry_run` evaluates a model without simulating it, and so finds an index out of range.
`neighbours` lists each node's arcs, `ragged` stores samples unpadded, and `size_classes` groups them.
`stacking` joins stored samples in bounded memory.
`batches` reshapes encoded samples, `domains` changes their values within the declared ranges,
`sizes` counts what is not padding,
`trees` maps over the nested dicts that hold them, and `invalid` reports a fault in one record of a file.
"""
