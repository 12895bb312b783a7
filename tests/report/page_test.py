"""Drives the report's page in Chromium."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any

from selenium.webdriver import Chrome, Keys
from selenium.webdriver.remote.webelement import WebElement

from ..bench.browser import start_browser
from ..bench.commands import FORERUN, REPOSITORY, run

_HOSTILE = r"</script><img src=x onerror=document.title='pwned'>;\x1b[2J\xff<!--"
_POINTS = 7


def _percent(text: str) -> float:
    return float(re.findall(r"([\d.]+)%", text)[0])


class PageTest(unittest.TestCase):
    browser: Chrome

    @classmethod
    def setUpClass(cls) -> None:
        if os.geteuid() != 0 and "CI" not in os.environ:
            raise unittest.SkipTest("recording needs root")
        cls.browser = cls.enterClassContext(start_browser())

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])  # type: ignore[no-untyped-call]
        self.assertEqual(self.script("return performance.getEntriesByType('resource')"), [])

    def open(self, source: str, *arguments: str, heap: bool = False) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        program = folder / "<i>app"
        compiler = "clang++-22 -std=c++20 -O2 -g -fpseudo-probe-for-profiling".split()
        run(*compiler, REPOSITORY / "tests/programs" / source, "-lz", "-o", program)
        run(FORERUN, "record", "--timer", *["--heap"] * heap, "-o", folder, program, *arguments)
        run(FORERUN, "report", folder, "--heap-cold-after=1s", "--html", folder / "page.html")
        self.browser.get((folder / "page.html").as_uri())

    def script(self, code: str, *arguments: str) -> Any:
        return self.browser.execute_script(code, *arguments)  # type: ignore[no-untyped-call]

    def find(self, selector: str, text: str = "") -> WebElement:
        found: WebElement | None = self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".find((each) => each.textContent.includes(arguments[1]))",
            selector,
            text,
        )
        assert found, f"no {selector} has {text!r}"
        return found

    def labels(self, selector: str = ".frame") -> list[str]:
        code = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"
        return list(self.script(code, selector))

    def width(self, label: str) -> float:
        """As a percentage of the graph."""
        part, whole = (self.find(".frame", each).rect["width"] for each in (label, "all"))
        return float(100 * part / whole)

    def test_flame_graph(self) -> None:
        self.open("report/names.cpp")
        with self.subTest("zoom"):
            self.assertAlmostEqual(self.width("grow"), 40, delta=_POINTS)
            self.find(".frame", "grow").click()
            self.assertAlmostEqual(self.width("grow"), 100)
            self.assertIn("main", self.labels(".caller"))
            self.assertNotIn("parse", "".join(self.labels()))
            self.assertIn("grow", self.find("#listing-title").text)
            self.find("#reset").click()
            self.assertAlmostEqual(self.width("parse"), 10, delta=_POINTS)

        with self.subTest("search"):
            search = self.find("#search")
            for query, share in {"GROW": 40, "/grow|parse$/": 50, "no such[": 0}.items():
                search.send_keys(Keys.CONTROL, "a", Keys.NULL, query)
                self.assertAlmostEqual(_percent(self.find("#matches").text), share, delta=_POINTS)
                self.assertEqual("grow" in "".join(self.labels(".match")), share > 0)

        with self.subTest("inlined frames"):
            self.assertIn("tucked_in", "".join(self.labels()))
            self.find("#inlined").click()
            self.assertNotIn("tucked_in", "".join(self.labels()))

        with self.subTest("hostile names"):
            self.find(".frame", "</script>").click()
            self.assertIn(_HOSTILE, self.labels())
            self.assertIn("<i>app", self.find("#binaries").text)
            self.assertEqual(self.labels("img, i, b"), [])
            self.assertNotIn("pwned", self.browser.title)

    def test_source_by_calling_context(self) -> None:
        self.open("targets/two_callers.cpp")
        self.find("#functions tr", "callee").click()
        for caller, likely in {"hopeful": 90, "doubtful": 80}.items():
            self.find("#context option", caller).click()
            line = self.find("#listing tr", "roll % 100 < percent_true").text
            self.assertAlmostEqual(_percent(line), likely, delta=_POINTS)
        target = self.find("#indirect .target", "Circle::draw").text
        self.assertAlmostEqual(_percent(target), 50, delta=_POINTS)
        self.assertIn("run-ahead", self.find("#quality").text)

    def test_heap(self) -> None:
        self.open("heap/contexts.cpp", "3", heap=True)
        self.find("#views button", "Allocated").click()
        self.find("#search").send_keys("make_idle")
        self.find(".match").click()
        self.assertIn("537 MB", self.find("#details").text)
        (cold,) = self.labels("#cold tbody tr")
        self.assertRegex(cold, "^537 MB.*make_idle.*cold, with at most")
