"""Fuzzers for everything that forerun parses. `./dev fuzz` builds and runs them."""
