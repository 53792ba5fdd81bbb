"""A local stand-in for the issue comments of GitHub's REST API, after its documentation."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_job_token"
REPOSITORY = "octo/shop"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class Api(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = self.link_base = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.requests = [], []
        self.user = BOT
        self.refusals = {}
        """By method: answers (status, headers, message) to give in turn before behaving."""
        self.loses_next_answer = False

    def add(self, body, user):
        number = len(self.comments) + 1
        self.comments.append({"id": number, "body": body, "user": user, "html_url": f"{self.url}/c/{number}"})
        return self.comments[-1]


class Handler(BaseHTTPRequestHandler):
    def route(self):
        api, url = self.server, urlsplit(self.path)
        api.requests.append((self.command, url.path))
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not self.headers["User-Agent"]:
            return 401, {}, {"message": "Bad credentials"}
        if api.refusals.get(self.command):
            status, headers, message = api.refusals[self.command].pop(0)
            return status, headers, {"message": message}
        if len(sent.get("body", "")) > 65536:
            return 422, {}, {"message": "Body is too long"}
        if url.path == "/user":
            forbidden = 403, {}, {"message": "Resource not accessible by integration"}
            return forbidden if api.user == BOT else (200, {}, api.user)
        if url.path == f"/repos/{REPOSITORY}/issues/7/comments":
            return self.page(url) if self.command == "GET" else (201, {}, api.add(sent["body"], api.user))
        if self.command == "PATCH" and (
            found := re.fullmatch(rf"/repos/{REPOSITORY}/issues/comments/(\d+)", url.path)
        ):
            comment = api.comments[int(found[1]) - 1]
            comment["body"] = sent["body"]
            return 200, {}, comment
        return 404, {}, {"message": "Not Found"}

    def page(self, url):
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        links = {"prev": page - 1} if page > 1 else {}
        links |= {"next": page + 1} if page * size < len(self.server.comments) else {}
        address = f"{self.server.link_base}{url.path}?per_page={size}&page="
        link = ", ".join(f'<{address}{number}>; rel="{name}"' for name, number in links.items())
        return 200, {"Link": link} if link else {}, self.server.comments[(page - 1) * size : page * size]

    def answer(self):
        status, headers, content = self.route()
        if status == 201 and self.server.loses_next_answer:
            self.server.loses_next_answer = False
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@contextmanager
def serving_api():
    with Api() as api:
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        yield api
        api.shutdown()
