"""The imports that a file lacks, for Python, TypeScript and JavaScript.

`unbound` finds the names that need one. `origins` says where each comes from, with the help of
the language's `Dialect`, which also writes the statement. `placing` finds its place.
"""
