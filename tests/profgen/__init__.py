"""Comparisons of `forerun convert` with llvm-profgen."""
