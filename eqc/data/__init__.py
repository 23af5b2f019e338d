"""From files to samples, and from predictions to files. Start at `load.load_dataset`.

1. `sources` finds the file, and a reader from the table in `readers.formats` turns it into `Records`.
   Those of a text file wait on disk, in `readers.packed`.
2. `columns` finds a spec's names among their columns, by the rules in `names`, and `fields` parses the cells.
3. `inputs` makes a sample of each record, with `frames` for structures. `labels`, `forces` and `stress`
   add labels. `label_columns` recognises theirs, and `classes` tells classes from numbers.
4. `blocks` makes arrays of them on every core, which `joining` joins. `sharing` does so once for a sweep.
5. `load` makes a `Dataset`, which `assumed_units`, `audit`, `fingerprints` and `coverage` examine.

`write` goes the other way. The chemistry that these modules bind to columns is in eqc.chem.
"""
