"""A standalone Spark cluster on loopback: a master and its workers, each a process of its own."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

_LOOPBACK = "127.0.0.1"


def spark_environment(python, folder):
    """For the cluster and for its drivers. `python` has pyspark and agentdiff."""
    return os.environ | {
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": str(python),
        "SPARK_LOCAL_IP": _LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder / "local"),
    }


@contextmanager
def spark_cluster(python, folder, workers=2):
    """Yields the master's address once every worker has joined. Worker N works in `folder / "worker-N"`."""
    port, page = _free_port(), _free_port()
    master = f"spark://{_LOOPBACK}:{port}"
    environment = spark_environment(python, folder) | {
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"
    }
    with ExitStack() as stack:

        def start(name, role, *arguments):
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            command = [python.parent / "spark-class", f"org.apache.spark.deploy.{role}", "--host", _LOOPBACK]
            process = subprocess.Popen(
                list(map(str, [*command, *arguments])),
                env=environment,
                stdout=log,
                stderr=log,
                process_group=0,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)

        start("master", "master.Master", "--port", port, "--webui-port", page)
        for name in (f"worker-{number}" for number in range(workers)):
            resources = ["--cores", 1, "--memory", "1g", "--work-dir", folder / name]
            start(name, "worker.Worker", "--webui-port", _free_port(), *resources, master)
        deadline = time.monotonic() + 240
        while _workers_alive(page) < workers:
            assert time.monotonic() < deadline, (folder / "master.log").read_text()[-2000:]
            time.sleep(0.5)
        yield master


def _workers_alive(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError, ValueError), direct.open(f"http://{_LOOPBACK}:{port}/json/", timeout=10) as answer:
        return json.load(answer)["aliveworkers"]
    return 0


def _free_port():
    with socket.create_server((_LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]
