"""What benchmarks share, and their larger parts."""
