"""The collector's answer, time and peak memory for requests at and past its limits. Linux only.

python benchmarks/collector/extremes.py [--senders 4] [--only WORD]
"""

import argparse
import gzip
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
from servers import Agentdiff
from traffic import Traffic

MIB = 2**20
IDS = b"\x0a\x10" + b"t" * 16 + b"\x12\x08" + b"s" * 8


def field(number, content):
    length = len(content)
    return (
        bytes([number << 3 | 2, *(length >> shift & 127 | 128 for shift in (0, 7, 14, 21)), length >> 28])
        + content
    )


def request(spans):
    return field(1, field(2, spans))


def attribute(value):
    return field(9, field(1, b"key") + field(2, value))


def full_request():
    return b"".join(Traffic().requests(26_000, 512))


def image():
    return request(field(2, IDS + attribute(field(1, Traffic().id(15 * MIB).encode()))))


def over_http(server, body, **headers):
    headers = {"Content-Type": "application/x-protobuf"} | {
        k.replace("_", "-"): v for k, v in headers.items()
    }
    with closing(server.connect()) as client:
        client.request("POST", "/v1/traces", body, headers)
        response = client.getresponse()
        return f"{response.status}{', span rejected' if response.status == 200 and response.read() else ''}"


def over_grpc(server, body, compression=None):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        try:
            channel.unary_unary(server.grpc_method)(body, compression=compression)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


CASES = {
    "60 MiB of agent spans, HTTP": (full_request, over_http, {}),
    "60 MiB of agent spans, gRPC": (full_request, over_grpc, {}),
    "one attribute of 30 MiB": (image, over_http, {}),
    "gzip of 1 GiB, HTTP": (
        lambda: gzip.compress(bytes(16 * MIB)) * 64,
        over_http,
        {"Content_Encoding": "gzip"},
    ),
    "gzip of 512 MiB, gRPC": (lambda: bytes(512 * MIB), over_grpc, {"compression": grpc.Compression.Gzip}),
    "30 million empty spans": (lambda: request(b"\x12\0" * 30_000_000), over_http, {}),
    "15 million empty attributes": (lambda: request(field(2, IDS + b"\x4a\0" * 15_000_000)), over_http, {}),
    "20 million empty spans, JSON": (
        lambda: b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + b"{}," * 20_000_000 + b"{}]}]}]}",
        over_http,
        {"Content_Type": "application/json"},
    ),
}


def measure(name, senders):
    make, send, options = CASES[name]
    body = make()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(senders) as pool:
        server = Agentdiff(f"{folder}/server")
        try:
            server.start()
            started = server.cpu_seconds()
            answers = Counter(pool.map(lambda _: send(server, body, **options), range(senders)))
            seconds = (server.cpu_seconds() - started) / senders
            told = ", ".join(f"{count} × {answer}" for answer, count in answers.items())
            print(f"| {name} | {told} | {seconds:.2f} | {server.peak_megabytes():.0f} |", flush=True)
        finally:
            server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--senders", type=int, default=4, help="how many send each request at once")
    parser.add_argument("--only", default="", help="the cases whose name has this")
    options = parser.parse_args()
    print("| Request | Answers | CPU-s each | Peak MB |\n|---|---|---|---|")
    for name in CASES:
        if options.only in name:
            measure(name, options.senders)
