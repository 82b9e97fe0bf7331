"""Lets the project vote on the model's next token, with no prompt read. See docs/guidance.md."""
