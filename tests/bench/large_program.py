"""A generated C++ program with over 20 MB of code.

Compiling that much takes ten minutes, so one module is compiled and then copied under other names.
"""

import hashlib
import random
import re
from pathlib import Path

from .builds import PROBES
from .cache import cached
from .commands import run

MODULES = 64
_LAYERS = 4
_FUNCTIONS_PER_LAYER = 120
_HELPERS = 60

_MAIN = """
#include <cstdlib>
{declarations}
int main(int, char** argv) {{
  unsigned (*const entries[])(unsigned) = {{{entries}}};
  const int used = std::atoi(argv[2]);
  unsigned state = 1, sum = 0;
  for (long left = std::atol(argv[1]); left > 0; --left) {{
    state = state * 1664525 + 1013904223;
    const double share = (state >> 8) / 16777216.0;
    sum += entries[int(share * share * share * used)](state ^ state >> 13);
  }}
  return sum == 1;
}}
"""


def _module_source() -> str:
    """Layers of branchy functions that call the layer below, and helpers that get inlined."""
    choose = random.Random(1).randrange

    def expression(helpers: int) -> str:
        plain = f"x * {choose(3, 9999) | 1} + (x >> {choose(5, 20)})"
        return f"helper{choose(helpers)}({plain})" if helpers and choose(3) else plain

    def branch(taken: str, helpers: int) -> str:
        test = f"(x >> {choose(24)}) % {choose(2, 9)} == 0"
        return f"if ({test}) sink = x = {taken}; else x ^= {expression(helpers)};"

    lines = ["namespace module00 {", "volatile unsigned sink;"]
    for index in range(_HELPERS):
        body = branch(expression(index // 4), 0)
        lines.append(f"inline unsigned helper{index}(unsigned x) {{ {body} return x; }}")
    for layer in range(_LAYERS):
        for index in range(_FUNCTIONS_PER_LAYER):
            calls = [f"f{layer - 1}_{choose(_FUNCTIONS_PER_LAYER)}(x)" for _ in range(3) if layer]
            steps = [
                branch(taken, _HELPERS) for taken in [*calls, *map(expression, [_HELPERS] * 3)]
            ]
            lines.append(f"unsigned f{layer}_{index}(unsigned x) {{ {' '.join(steps)} return x; }}")
    top = ", ".join(f"f{_LAYERS - 1}_{index}" for index in range(_FUNCTIONS_PER_LAYER))
    lines.append(f"unsigned (*table[])(unsigned) = {{{top}}};")
    lines.append(f"unsigned enter(unsigned x) {{ return table[x % {_FUNCTIONS_PER_LAYER}](x); }}}}")
    return "\n".join(lines)


def _renamed(code: bytes, module: bytes) -> bytes:
    """Renames an object file's namespace, in its strings and in the name hashes of its probes."""
    for name in set(re.findall(rb"_ZN8module00\w+?Ej", code)):
        old, new = (hashlib.md5(n).digest()[:8] for n in (name, name.replace(b"module00", module)))
        code = code.replace(old, new)
    return code.replace(b"module00", module)


def large_program() -> Path:
    """Returns the program, whose arguments are how many calls to make, into how many modules."""
    modules = [f"module{index:02}" for index in range(MODULES)]
    main = _MAIN.format(
        declarations="".join(f"namespace {m} {{ unsigned enter(unsigned); }}" for m in modules),
        entries=", ".join(f"{module}::enter" for module in modules),
    )
    clang = ["clang++-22", "-O2", "-w", *PROBES]

    def fill(folder: Path) -> None:
        (folder / "main.cpp").write_text(main)
        (folder / "module.cpp").write_text(_module_source())
        run(*clang, "-c", "module.cpp", cwd=folder)
        code = (folder / "module.o").read_bytes()
        objects = [folder / f"{module}.o" for module in modules]
        for path in objects:
            path.write_bytes(_renamed(code, path.stem.encode()))
        run(*clang, "-fuse-ld=lld", "main.cpp", *objects, "-o", "generated", cwd=folder)
        for path in objects:
            path.unlink()

    return cached("large-program", [Path(__file__), *clang], fill) / "generated"
