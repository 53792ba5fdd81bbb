import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp import Signal, protobuf_items
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.rows import table_of
from agentdiff_collector.server.batch import Batch
from agentdiff_collector.server.second_core import SecondCore
from tests.support.collector import post, serialized, serving, span, stored


def test_it_makes_the_same_rows_and_leaves_errors_and_its_own_death_to_the_caller():
    redaction = Redaction(["key:password"])
    body = serialized(span(attributes={"password": "hunter2"}))
    batch = Batch(Signal.TRACES, body, protobuf_items, {"x-agentdiff-task": "refund"})
    core, before = SecondCore(redaction), set(multiprocessing.active_children())

    with pytest.raises(InvalidInput):
        core.prepare(batch._replace(body=b"\xff"))
    [process] = set(multiprocessing.active_children()) - before
    process.kill()
    assert core.prepare(batch) is None
    rows = core.prepare(batch).rows
    core.close()

    assert rows == table_of(batch.read(redaction).records)
    assert "refund" in repr(rows.to_pylist())
    assert "hunter2" not in repr(rows.to_pylist())


def test_a_busy_collector_uses_it_and_a_kill_leaves_no_process_and_loses_no_span(tmp_path):
    bodies = [
        serialized(*(span(1 + 2000 * batch + n, attributes={"text": "x" * 100}) for n in range(2000)))
        for batch in range(6)
    ]
    with serving(tmp_path / "store", "--redact", "secrets") as collector, ThreadPoolExecutor(6) as senders:
        assert {answer.status for answer in senders.map(lambda body: post(collector, body), bodies)} == {200}
        children = psutil.Process(collector.process.pid).children()
        os.kill(collector.process.pid, signal.SIGKILL)

        assert children
        for child in children:
            with pytest.raises(psutil.NoSuchProcess):
                for _ in range(600):
                    # Reading a zombie's command line raises too, and a container may leave one unreaped.
                    if not child.cmdline():
                        raise psutil.NoSuchProcess(child.pid)
                    time.sleep(0.05)
    assert len(stored(tmp_path / "store")) == 12_000


def test_the_second_process_does_not_wait_to_import_the_servers():
    script = "import sys, agentdiff_collector.server.second_core; print(*sys.modules)"

    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert {"aiohttp", "grpc", "pyarrow"} & set(imported.stdout.split()) == {"pyarrow"}
