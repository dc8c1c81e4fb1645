"""The model file, which docs/model-file.md defines. A file that any release wrote must open in every later one.

`archive` is the container: a ZIP file of a JSON header and NumPy arrays, which are mapped rather than read.
`saving` names what goes in it, and `loading` checks all of that before it builds a model.

The names in a file belong to the format, and not to any class. If one changes its meaning, raise `archive.FORMAT`,
keep reading the older formats, and add a sample to tests/scoring/models without touching those that are there.
"""
