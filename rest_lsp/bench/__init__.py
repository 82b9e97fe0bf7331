"""Each module here holds the `rest-lsp bench` command of its name, as a function of that name.

docs/benchmarks.md has their methods and figures.
"""
