"""The size of each report at 10,000 runs a side, and how soon the web view's pages open on a million spans.

python -m benchmarks.reports --runs 10000 --spans 1000000
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from agentdiff.api.cohorts import compare
from agentdiff.report import render
from benchmarks.stores import SPANS_PER_RUN, build_store
from tests.support.simulate import FLAKY

_READY = "main h1:not(:text-is('Reading the store'))"


def report_sizes(page, folder, runs):
    print(f"\n{runs:,} runs a side, values shown\ntasks   HTML MB  drawn in  opens in  Markdown kB")
    for tasks in (20, runs // 5):
        agent = FLAKY.but(tasks=tasks)
        worse = agent.but(changed=range(0, tasks, 4), dropped=range(1, tasks, 4), pass_rate=0.6, tokens=1.3)
        cohorts = agent.cohort("base", runs // tasks), worse.cohort("head", runs // tasks)
        report, file = compare(*cohorts), folder / "report.html"
        started = time.process_time()
        file.write_text(render(report, "html", cohorts=cohorts, show_values=True), encoding="utf-8")
        drawn, started = time.process_time() - started, time.perf_counter()
        page.goto(file.as_uri())
        opened = time.perf_counter() - started
        markdown = len(render(report, "markdown", show_values=True).encode())
        size = file.stat().st_size
        print(f"{tasks:<7} {size / 1e6:7.2f} {drawn:7.1f} s {opened:7.1f} s {markdown / 1e3:12.0f}")


@contextmanager
def web_view(store):
    command = [sys.executable, "-m", "agentdiff", "ui", "--port", "0", "--store", str(store)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stderr.readline())[0], server.pid
        finally:
            server.terminate()


def page_times(page, store, spans, refs):
    build_store(store, runs=spans // SPANS_PER_RUN // refs, others=refs - 2)
    print(f"\n{spans:,} spans in {refs} refs, nothing cached; seconds")
    print("page        first answer  complete  server CPU  opened again")
    with web_view(store) as (site, pid):

        def visit(name, path):
            started, spent = time.perf_counter(), _cpu_seconds(pid)
            page.goto(site + path, wait_until="commit")
            answered = time.perf_counter() - started
            page.wait_for_selector(_READY)
            page.wait_for_load_state()
            complete, spent, started = (
                time.perf_counter() - started,
                _cpu_seconds(pid) - spent,
                time.perf_counter(),
            )
            page.goto(site + path)
            page.wait_for_selector(_READY)
            again = time.perf_counter() - started
            print(f"{name:<11} {answered:12.1f} {complete:9.1f} {spent:11.1f} {again:13.1f}")

        def link(start):
            return page.locator(f"a[href^='{start}']").first.get_attribute("href")

        visit("refs", "/")
        visit("comparison", "/compare?base=base&head=head")
        task = link("/task?")
        visit("finding", link("/finding?"))
        run = link("/run?")
        visit("pair", link("/pair?"))
        visit("task", task)
        visit("runs", "/runs?ref=head")
        visit("waterfall", run)
        visit("filtered", "/compare?base=base&head=head&task=task-0")


def _cpu_seconds(pid):
    """Linux only. It tells the server's own work from waiting for a busy machine."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / 100


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000, help="on each side of a report; 0 skips it")
    parser.add_argument("--spans", type=int, default=1_000_000, help="in the store; 0 skips it")
    parser.add_argument("--refs", type=int, default=2, help="that share the spans equally")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_default_timeout(1_800_000)
        if options.runs:
            report_sizes(tab, Path(folder), options.runs)
        if options.spans:
            page_times(tab, Path(folder, "store"), options.spans, options.refs)
