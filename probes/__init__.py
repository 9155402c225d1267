"""Code that runs inside the examined interpreter, where it is expected to crash or hang.

It needs Python 3.8 and the standard library alone, plus the package under test. Imports are relative, because
workers load this package under a private name, and nothing here imports the doctor.
"""
