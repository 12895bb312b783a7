"""Usage: compilation_units.py BUILD SOURCE...

Prints the files that the build compiles for these sources, each followed by a zero byte. In a unity
build, one such file includes a whole folder.
"""

import json
import re
import sys
from pathlib import Path

build, *sources = (Path(name).resolve() for name in sys.argv[1:])
units: dict[Path, Path] = {}
for entry in json.loads((build / "compile_commands.json").read_text()):
    unit = Path(entry["file"])
    included = (
        re.findall(r'#include "(.+)"', unit.read_text()) if unit.parent.name == "Unity" else []
    )
    for source in included:
        units.setdefault(Path(source).resolve(), unit)
for unit in sorted({units.get(source, source) for source in sources}):
    print(unit, end="\0")
