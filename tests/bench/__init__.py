"""The benchmarks behind `./dev bench`; docs/benchmarks.md describes their methods."""
