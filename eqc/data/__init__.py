"""From files to samples, and from predictions to files. Start at `load.load_dataset`.

1. A reader, chosen from the table in `readers.formats`, turns a file into `Records`: columns of raw values.
2. `columns` finds a spec's names among them, by the rules in `names`. `fields` and `numbers` parse cells.
3. `inputs` makes a sample of each record, with `frames` for structures and `graphs` for general graphs.
   `labels` and `forces` read what the model is trained on.
4. `assemble` stacks the samples into a `Dataset`, which `contradictions`, `audit` and `duplicates` examine.

`write` goes the other way. The chemistry that these modules bind to columns is in eqc.chem.
"""
