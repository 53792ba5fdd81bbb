"""Runs Python in a process of its own, and measures it together with the processes that it starts."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

HEADING = "| Case | Seconds | CPU-seconds | Peak MB | CPU ÷ peer's |\n|---|--:|--:|--:|--:|"


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    printed: bytes

    def row(self, label, peer=None):
        ratio = f"{self.cpu_seconds / peer.cpu_seconds:.1f}" if peer else "-"
        return f"| {label} | {self.seconds:.1f} | {self.cpu_seconds:.1f} | {self.megabytes:,.0f} | {ratio} |"


def measure(*arguments):
    with tempfile.TemporaryFile() as output:
        began, before, peak = time.perf_counter(), os.times(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
                )
            time.sleep(0.03)
        seconds, after = time.perf_counter() - began, os.times()
        assert process.returncode in (0, 1), arguments
        output.seek(0)
        used = after.children_user + after.children_system - before.children_user - before.children_system
        return Measured(seconds, used, peak / 2**20, output.read())
