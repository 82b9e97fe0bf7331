"""Completion over HTTP, for plugins that were written for llama-server, OpenAI or Ollama.

`access` admits a request, a dialect reads it as an `Ask`, and its key's `Guest` has the daemon
answer. `markers` and `guessing` recover what a client flattened or left out.
"""
