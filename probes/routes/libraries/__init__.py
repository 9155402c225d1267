"""One adapter a library, named as its row in probes/catalog.py.

Importing an adapter imports its library. `FUNCTIONS` maps each operation to a function from the case and its
input tensors to output tensors. `AVOIDS` may name cases that the healthy library gets wrong by design.
"""
