"""Fills the cache for one ref from a second process, since assembly is Python and uses one core.

If that process fails, the reader just finds no entry and does the work itself.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_FILL = """
import gc, os, pickle, sys
gc.disable()
from agentdiff.runs.scan import Reader
options, ref = pickle.loads(bytes.fromhex(sys.argv[1]))
runs = Reader(**options).runs(ref)
os._exit(0)  # The caller is waiting, and freeing the runs one by one would take a tenth as long again.
"""


@contextmanager
def reading_ahead(options: Mapping[str, object], ref: str) -> Iterator[None]:
    """Once the block has ended, a `Reader` with these options finds the ref's runs in the cache."""
    command = [sys.executable, "-P", "-c", _FILL, pickle.dumps((options, ref)).hex()]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
        except BaseException:
            helper.kill()
            raise
