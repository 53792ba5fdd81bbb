"""A private git server on loopback: git's own HTTP backend and the LFS batch API, behind a token."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def serving_remotes(folder, token):
    """Serves each repository in `folder` at `/NAME/.git`."""
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, _, query = self.path.partition("?")
            if self.headers.get("Authorization") != f"basic {secret}":
                self.answer(b"Content-Type: text/plain", b"", 403)
            elif path.endswith("/objects/batch"):
                self.answer(b"Content-Type: application/vnd.git-lfs+json", self.batch(json.loads(body)))
            elif "/lfs/objects/" in path:
                self.answer(b"Content-Type: text/plain", (folder / path[1:]).read_bytes())
            else:
                self.answer(*self.backend(path, query, body).split(b"\r\n\r\n", 1))

        do_POST = do_GET

        def batch(self, asked):
            for each in asked["objects"]:
                oid = each["oid"]
                each["actions"] = {
                    "download": {"href": f"{url}/origin/.git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"}
                }
            return json.dumps({"objects": asked["objects"]}).encode()

        def backend(self, path, query, body):
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(folder),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
            }
            command = ["git", "-c", "uploadpack.allowFilter=true", "http-backend"]
            return subprocess.run(command, env=env, input=body, capture_output=True).stdout

        def answer(self, headers, body, status=200):
            self.wfile.write(
                b"HTTP/1.0 %d \r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (status, headers, len(body), body)
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        login = ("-c", f"http.{url}/.extraheader=AUTHORIZATION: basic {secret}")
        yield SimpleNamespace(url=url, login=login, secret=secret)
        server.shutdown()
