import subprocess
import sys

SCRIPT = """
import gc, os
from agentdiff_collector.processes import process_pool
print("started")
with process_pool(1, gc.disable) as pool:
    print(pool.submit(os.getpid).result() != os.getpid(), pool.submit(gc.isenabled).result())
"""


def test_a_worker_does_not_run_the_users_script_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]) == b"started\nTrue False\n"
