"""What all benchmarks share: rows, tables, timing, memory and child processes."""
