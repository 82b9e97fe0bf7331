"""One reading of each version of a document, by its language's grammar and query files."""
