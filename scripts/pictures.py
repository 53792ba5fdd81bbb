"""Draws the README's two pictures from `agentdiff demo`. Needs Playwright and Chromium."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

IMAGES = Path(__file__).parents[1] / "docs/images"
COLUMNS, LINES = 96, 36
WINDOW = """<body style="margin: 0"><pre style="display: inline-block; margin: 0; padding: 18px 22px;
    font: 14px/1.35 'DejaVu Sans Mono', monospace; color: {foreground};
    background: {background}">{code}</pre>"""


def demo(folder):
    """What the demo prints on a terminal. It leaves the HTML report in `folder`."""
    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("AGENTDIFF_", "NO_COLOR"))
    }
    screen = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "LINES": str(LINES)}
    command = [sys.executable, "-m", "agentdiff", "demo", "--report-html", "report.html", "--show-values"]
    return subprocess.run(
        command, cwd=folder, env=own | screen, check=True, capture_output=True, text=True
    ).stdout


def as_page(printed):
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text("$ agentdiff demo\n"), Text.from_ansi(printed.rstrip("\n")), sep="\n", end="")
    return console.export_html(theme=MONOKAI, code_format=WINDOW, inline_styles=True)


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    printed = demo(folder)
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
    )
    page = browser.new_page(viewport={"width": 1100, "height": 800}, color_scheme="light")
    page.set_content(as_page(printed))
    page.locator("pre").screenshot(path=IMAGES / "terminal.png")
    page.goto(Path(folder, "report.html").as_uri())
    charts = page.locator(".cards").first.bounding_box()
    top = {"x": 0, "y": 0, "width": 1100, "height": charts["y"] + charts["height"] + 10}
    page.screenshot(path=IMAGES / "report.png", full_page=True, clip=top)
