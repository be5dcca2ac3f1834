"""Runs `settlehook demo --serve`, and headless Chromium against it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
CLI = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "settlehook"


@pytest.fixture(scope="session")
def demo() -> Iterator[dict[str, str]]:
    """What the demo prints as `label: value`."""
    with subprocess.Popen([CLI, "demo", "--serve"], stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = {}
            for line in process.stdout or []:
                if line.startswith("Ctrl-C"):
                    break
                label, _, value = line.strip().partition(": ")
                printed[label] = value
            assert "Console" in printed, "the demo ended early"
            yield printed
        finally:
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def sign_in(browser: Browser, demo: dict[str, str]) -> Iterator[Callable[..., Page]]:
    """Opens a signed-in page. The test fails if the policy blocks anything, or anything is asked of another host."""
    problems: list[str] = []
    origin = demo["Console"].removesuffix("console")

    def open_console(key: str = "Key", width: int = 1280, height: int = 800) -> Page:
        page = browser.new_page(viewport={"width": width, "height": height})
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: None if request.url.startswith(origin) else problems.append(request.url))
        page.goto(demo["Console"])
        page.get_by_label("API key").fill(demo[key])
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Overview").wait_for()
        return page

    yield open_console
    for context in browser.contexts:
        context.close()
    assert problems == []
