"""What `rest-lsp bench fit` learns from, and how. docs/guidance.md has the method."""
