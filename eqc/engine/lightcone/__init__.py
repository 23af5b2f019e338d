"""The light-cone method: each read is simulated on only the gates that can reach it. Start at `method`.

`search` finds the cones of one sample, `tables` packs them into arrays, and `batches` runs them on the
state-vector method, with one cone to a sample of its batch.
"""
