"""Local inline code completion with retrieval-based speculative decoding."""

__version__ = "0.2.0"
