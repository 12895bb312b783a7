"""Debian's Chromium, headless and offline."""

from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service


def start_browser() -> Chrome:
    options = ChromeOptions()
    for flag in (
        "--headless",
        "--no-sandbox",  # It refuses to run as root otherwise.
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1400,1040",
    ):
        options.add_argument(flag)  # type: ignore[no-untyped-call]
    return Chrome(options=options, service=Service("/usr/bin/chromedriver"))
