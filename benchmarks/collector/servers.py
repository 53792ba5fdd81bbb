"""The servers under test, each with its default storage, on loopback, and with usage reporting off."""

import http.client
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    health = "/healthz"

    def __init__(self, folder, python=sys.executable):
        self.folder, self.python, self.port = Path(folder), str(python), free_port()
        self.folder.mkdir()

    def headers(self):
        return {}

    def environment(self):
        return {}

    def later_cpu_seconds(self):
        return 0

    def start(self):
        """Seconds until it is ready."""
        started = time.perf_counter()
        self.process = subprocess.Popen(
            [self.python, *self.arguments()],
            cwd=self.folder,
            env=os.environ | {"DO_NOT_TRACK": "true", "PYTHONDONTWRITEBYTECODE": ""} | self.environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while self.process.poll() is None:
            with suppress(OSError), closing(self.connect()) as client:
                client.request("GET", self.health)
                if client.getresponse().status == 200:
                    return time.perf_counter() - started
            time.sleep(0.01)
        raise SystemExit(f"{self.name} did not start: {self.process.args}")

    def settle(self):
        """Wait for workers that are still starting, so that they are not charged to the spans."""
        for _ in range(30):
            before = self.cpu_seconds()
            time.sleep(1)
            if self.cpu_seconds() - before < 0.1:
                return

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(120)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def processes(self):
        """The /proc folder and the status fields of the server and of its workers."""
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                fields = (folder / "stat").read_text().rpartition(")")[2].split()
                if int(fields[3]) == self.process.pid:
                    yield folder, fields

    def cpu_seconds(self):
        return sum(int(fields[11]) + int(fields[12]) for _, fields in self.processes()) / os.sysconf(
            "SC_CLK_TCK"
        )

    def peak_megabytes(self):
        lines = (
            line for folder, _ in self.processes() for line in (folder / "status").read_text().splitlines()
        )
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


class Agentdiff(Server):
    name = "agentdiff"
    grpc_method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

    def arguments(self):
        self.grpc_port = free_port()
        return ["-m", "agentdiff", "serve", "--http-port", str(self.port), "--grpc-port", str(self.grpc_port)]

    def environment(self):
        return {"AGENTDIFF_STORE": str(self.folder / "store")}

    def count(self):
        """As for the peers, a query on the storage itself. Acknowledged spans are there already."""
        import duckdb

        from agentdiff_collector.store import Store

        for _ in range(3):
            paths = [file.path for file in Store.open(self.folder / "store").files()]
            with suppress(duckdb.IOException):
                query = "SELECT count(DISTINCT record_id) FROM read_parquet($paths)"
                return duckdb.execute(query, {"paths": paths}).fetchone()[0] if paths else 0
        raise SystemExit("the store cannot be read")

    def bytes_on_disk(self):
        records = self.folder / "store" / "records"
        return sum(path.stat().st_size for path in records.rglob("*") if path.is_file())

    def later_cpu_seconds(self):
        """Deriving the tables, in one process, as the collector does in its idle time."""
        shutil.rmtree(self.folder / "store" / "cache", ignore_errors=True)
        derive = (
            "import sys; from agentdiff.runs.scan import Reader; from agentdiff.runs.tables import engines; "
            "Reader(sys.argv[1], engine=engines.in_this_process).derive()"
        )
        before = os.times()
        subprocess.run(
            [self.python, "-c", derive, self.folder / "store"],
            check=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        return sum(os.times()[2:4]) - sum(before[2:4])


class SqliteServer(Server):
    def count(self):
        with closing(sqlite3.connect(self.folder / self.database, timeout=60)) as database:
            return database.execute("SELECT count(*) FROM spans").fetchone()[0]

    def bytes_on_disk(self):
        with closing(sqlite3.connect(self.folder / self.database, timeout=60)) as database:
            return database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]


class Mlflow(SqliteServer):
    name, health, database = "MLflow", "/health", "mlflow.db"

    def arguments(self):
        # On two cores its four workers can start so slowly that they are killed and started again for ever.
        patience = ["--uvicorn-opts", "--timeout-worker-healthcheck 600"]
        return ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(self.port), *patience]

    def environment(self):
        return {
            "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{self.folder / self.database}",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            # Eight more processes that store no spans, and would count against it.
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "PATH": f"{Path(self.python).parent}{os.pathsep}{os.environ['PATH']}",
        }

    def headers(self):
        return {"x-mlflow-experiment-id": "0"}


class Phoenix(SqliteServer):
    name, database = "Phoenix", "phoenix.db"

    def arguments(self):
        # Its gRPC port always listens on every interface, and is not used here.
        launch = (
            "import phoenix.server.app as app, phoenix.server.main as cli; real = app.GrpcServer; "
            "app.GrpcServer = lambda *args, **options: real(*args, **options | {'disabled': True}); "
            "cli.main()"
        )
        return ["-c", launch, "serve"]

    def environment(self):
        return {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_WORKING_DIR": str(self.folder),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        }
