"""Senders and readers around a real `agentdiff serve`, and the faults that it must survive.

python -m tests.support.faults DIR    # the full disk, on the small filesystem that holds DIR
"""

import http.client
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc

from agentdiff.runs.scan import Reader
from agentdiff.runs.sql.query import run_query
from agentdiff_collector.store import Store
from agentdiff_collector.store.verify import verify
from tests.support.collector import call, post, serialized, serving, span

OFTEN = ("--compact-every", "0.1")


class Ledger:
    """Batches of unique spans, and which of them were acknowledged. One that was not is sent again."""

    def __init__(self, location, seed):
        self.location, self.acknowledged, self.refusals, self.reads = str(location), set(), Counter(), 0
        self._seed, self._numbers, self._unanswered = seed, itertools.count(), []

    def _batch(self):
        """Two refs. Only a root has its ref, and it comes in the batch after its children."""
        number = next(self._numbers)
        chance = random.Random(f"{self._seed} {number}")
        start = 1_700_000_000 * 10**9
        times = {"start_ns": start, "end_ns": start + 10**9}
        root = span(1, ref="ab"[number % 2], trace_id=f"{number + 1:032x}", **times)
        return [root] + [
            span(
                child + 2,
                ref=None,
                trace_id=f"{number + 2:032x}",
                parent_span_id=f"{1:016x}",
                attributes={"text": chance.randbytes(500).hex()},
                **times,
            )
            for child in range(chance.randrange(30))
        ]

    def send(self, collector, *, over_grpc=False):
        """Whether the batch was acknowledged."""
        try:
            batch = self._unanswered.pop()
        except IndexError:
            batch = self._batch()
        try:
            if over_grpc:
                call(collector, serialized(*batch))
            answer = 200 if over_grpc else post(collector, serialized(*batch)).status
        except grpc.RpcError as error:
            answer = error.code().name
        except (OSError, http.client.HTTPException):
            answer = "disconnected"
        if answer == 200:
            self.acknowledged.update({(span.trace_id, span.span_id) for span in batch})
        else:
            self.refusals[answer] += 1
            self._unanswered.append(batch)
        return answer == 200

    def resend(self, collector):
        while self._unanswered:
            assert self.send(collector), self.refusals

    def check(self):
        """Every span acknowledged before the query shows in it, and none shows twice. Returns their count."""
        expected, reader = self.acknowledged.copy(), Reader(self.location)
        shown = [tuple(row) for row in run_query(reader, "select trace_id, span_id from spans")[1]]
        assert not reader.warnings, reader.warnings
        assert not expected.difference(shown), (
            f"{len(expected.difference(shown))} acknowledged spans are lost"
        )
        assert len(shown) == len(set(shown)), f"{len(shown) - len(set(shown))} spans are counted twice"
        self.reads += 1
        return len(shown)

    def check_at_rest(self):
        assert self.check() == len(self.acknowledged)
        assert not verify(Store.open(self.location)).damaged


@contextmanager
def repeating(*jobs):
    """Run each job over and over in a thread of its own. A job's failure is raised at the end."""
    stop = threading.Event()

    def repeat(job):
        while not stop.is_set():
            if job() is False:
                stop.wait(0.05)

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(repeat, job) for job in jobs]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def kill_repeatedly(ledger, seeds, *, companion=False, reader=False):
    """Start a collector and kill it under load, once for each seed. Counts what it was doing when it died.

    A companion is a second collector that writes and compacts the same store throughout.
    """
    moments = Counter()
    with ExitStack() as stack:
        other = stack.enter_context(serving(ledger.location, *OFTEN)) if companion else None
        for seed in seeds:
            with serving(ledger.location, *OFTEN) as victim:
                moments[_kill(ledger, victim, other, random.Random(seed), reader=reader)] += 1
            ledger.check()
    with serving(ledger.location) as last:
        ledger.resend(last)
    ledger.check_at_rest()
    return moments


def _kill(ledger, victim, other, chance, *, reader):
    jobs = [lambda: ledger.send(victim), lambda: ledger.send(victim, over_grpc=True)]
    jobs += [lambda: ledger.send(other or victim), *([ledger.check] if reader else [])]
    store, aim = Store.open(ledger.location), chance.choice(["compacting", "writing"])
    while not ledger.send(victim):
        assert victim.process.poll() is None
    with repeating(*jobs):
        time.sleep(chance.uniform(0, 0.3))
        # Freeze it to see what it is doing, and let it go on until that is what this seed aims at.
        for _ in range(500):
            victim.process.send_signal(signal.SIGSTOP)
            moment = _doing(store)
            if moment == aim:
                break
            victim.process.send_signal(signal.SIGCONT)
            time.sleep(chance.uniform(0, 0.01))
        victim.process.kill()
        victim.process.wait()
    return moment


def _doing(store):
    with store.volume.rewriting(wait=False) as free:
        if not free:
            return "compacting"
    return "writing" if store.volume.entries("drafts") else "idle"


def on_a_small_disk(folder, megabytes=8):
    """Run `fill_the_disk` on a tmpfs that only it can see. None where an ordinary user cannot mount one."""
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && exec "$@"'
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        return None
    command = [*mounted, sys.executable, "-m", __name__, str(folder)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def fill_the_disk(folder):
    ledger, ballast = Ledger(folder / "store", seed=0), folder / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(folder).free * 7 // 8))
    with serving(ledger.location, *OFTEN) as collector:
        while ledger.refusals.total() < 10:
            ledger.send(collector, over_grpc=ledger.refusals.total() % 2)
        with suppress(OSError), ballast.open("ab", buffering=0) as rest:
            while rest.write(bytes(4096)):
                pass
        free, while_full = os.statvfs(folder).f_bavail, ledger.check()
        ballast.unlink()
        ledger.resend(collector)
    ledger.check_at_rest()
    after = len(ledger.acknowledged)
    return {"refusals": ledger.refusals, "free_blocks": free, "read_while_full": while_full, "stored": after}


if __name__ == "__main__":
    print(json.dumps(fill_the_disk(Path(sys.argv[1]))))
