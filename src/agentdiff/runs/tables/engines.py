"""Where jobs run: on this machine's cores, or on a Spark cluster. Each engine calls the same `derive`."""

import gc
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.tables.derive import Job, derive
from agentdiff_collector.processes import process_pool
from agentdiff_collector.store import Store

Derived = Iterator[tuple[Job, dict[str, bytes]]]
Engine = Callable[[Store, Sequence[Job]], Derived]
"""Yields each job with its tables, in any order."""

# Starting a process takes about as long as assembling this many records.
_WORTH_A_PROCESS = 30_000


def engine_named(name: str) -> Engine:
    kind, _, master = name.partition("=")
    if name == "duckdb":
        return on_this_machine
    if kind == "spark":
        try:
            from agentdiff.runs.tables.spark import on_spark
        except ModuleNotFoundError:
            raise AgentdiffError(
                "--engine spark needs pyspark. Install agentdiff's 'spark' extra, and Java 17."
            ) from None
        return lambda _, jobs: on_spark(jobs, master or None)
    raise AgentdiffError(f"unknown engine '{name}'. Choose duckdb, spark, or spark=MASTER.")


def on_this_machine(store: Store, jobs: Sequence[Job]) -> Derived:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    left = {job.name: job for job in sorted(jobs, key=lambda job: -job.effort)}
    workers = min(cores, len(jobs), sum(job.effort for job in jobs) // _WORTH_A_PROCESS)
    if workers > 1:
        try:
            for job, tables in _in_processes(store, list(left.values()), workers):
                yield left.pop(job.name), tables
        except BrokenProcessPool:
            logging.getLogger(__name__).warning("A worker process died, so its work is done in this one.")
    yield from in_this_process(store, list(left.values()))


def in_this_process(store: Store, jobs: Sequence[Job]) -> Derived:
    return ((job, derive(job, store)) for job in jobs)


def _in_processes(store: Store, jobs: Sequence[Job], workers: int) -> Derived:
    """This process is one of the workers, which saves starting another."""
    here, elsewhere = ThreadPoolExecutor(1, "agentdiff-derive"), process_pool(workers - 1, gc.disable)
    # The largest job goes to this process, which need not wait to start.
    free: list[Executor] = [*[elsewhere] * (workers - 1), here]
    running: dict[Future[dict[str, bytes]], tuple[Job, Executor]] = {}
    waiting = list(reversed(jobs))
    try:
        while waiting or running:
            # No job is queued ahead, so that Ctrl-C waits only for those that have begun.
            while waiting and free:
                job, pool = waiting.pop(), free.pop()
                running[pool.submit(derive, job, store if pool is here else None)] = job, pool
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(done)
                free.append(pool)
                yield job, done.result()
    finally:
        for pool in (here, elsewhere):
            pool.shutdown(wait=False, cancel_futures=True)
