"""The collector beside MLflow and Arize Phoenix: speed, bytes on disk, memory and latency. Linux only.

    uv venv /tmp/mlflow && uv pip install --python /tmp/mlflow mlflow
    uv venv /tmp/phoenix && uv pip install --python /tmp/phoenix arize-phoenix \\
        'opentelemetry-instrumentation>=0.50b0' 'opentelemetry-sdk<1.46'
    python benchmarks/collector --mlflow /tmp/mlflow --phoenix /tmp/phoenix

Every server gets the same spans in batches of 512, the SDKs' default, from four senders. The clock stops when
a query counts them all. Phoenix gets fewer spans, or it would take an hour.
"""

import argparse
import statistics
import tempfile
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
from servers import Agentdiff, Mlflow, Phoenix
from traffic import Traffic

BATCH, SENDERS = 512, 4

Figures = namedtuple("Figures", ["rate", "cpu_rate", "size"])


def send_http(server, bodies, content_type="application/x-protobuf"):
    """The seconds until each request was acknowledged, retries included."""
    waits = []
    with closing(server.connect()) as client:
        for body in bodies:
            started = time.perf_counter()
            while True:
                client.request("POST", "/v1/traces", body, {"Content-Type": content_type, **server.headers()})
                response = client.getresponse()
                answer = response.read()
                if response.status not in (429, 503):
                    break
                time.sleep(1)
            if response.status != 200:
                raise SystemExit(f"{server.name} answered {response.status}: {answer[:300]}")
            waits.append(time.perf_counter() - started)
    return waits


def send_json(server, bodies):
    return send_http(server, bodies, "application/json")


def send_grpc(server, bodies):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        return [channel.unary_unary(server.grpc_method)(body) and 0 for body in bodies]


def from_senders(count, send, server, bodies):
    with ThreadPoolExecutor(count) as senders:
        shares = senders.map(lambda index: send(server, bodies[index::count]), range(count))
        return [wait for share in shares for wait in share]


def until_queryable(server, spans):
    while server.count() < spans:
        time.sleep(0.2)


def throughput(server, spans, send=send_http, label="HTTP protobuf"):
    traffic = Traffic()
    warm_up = list(traffic.requests(8 * 6, 6, as_json=send is send_json))
    bodies = list(traffic.requests(spans, BATCH, as_json=send is send_json))
    try:
        ready = server.start()
        from_senders(SENDERS, send, server, warm_up)
        until_queryable(server, 8 * 6)
        server.settle()
        empty, cpu, started = server.bytes_on_disk(), server.cpu_seconds(), time.perf_counter()
        from_senders(SENDERS, send, server, bodies)
        until_queryable(server, spans + 8 * 6)
        rate = spans / (time.perf_counter() - started)
        cpu, memory = server.cpu_seconds() - cpu, server.peak_megabytes()
    finally:
        server.stop()
    size = (server.bytes_on_disk() - empty) / spans
    cpu_rate = spans / (cpu + server.later_cpu_seconds())
    print(
        f"| {server.name}, {label} | {spans:,} | {rate:,.0f} | {spans / cpu:,.0f} | {cpu_rate:,.0f} "
        f"| {size:,.0f} | {memory:,.0f} | {ready:.2f} |",
        flush=True,
    )
    return Figures(rate, cpu_rate, size)


def latency(server, requests):
    traffic = Traffic(seed=1)
    try:
        server.start()
        send_http(server, traffic.requests(6, 1))
        for senders in (1, 50):
            bodies = list(traffic.requests(requests * (1 if senders == 1 else 10), 1))
            cuts = statistics.quantiles(from_senders(senders, send_http, server, bodies), n=100)
            print(f"One span, {senders} sending: median {cuts[49] * 1e3:.1f} ms, p99 {cuts[98] * 1e3:.1f} ms")
    finally:
        server.stop()


def ratios(folder, options):
    """One round. A shared machine's speed drifts, so a ratio is of servers that ran one after the other."""
    folder.mkdir()
    ours = throughput(Agentdiff(folder / "http"), options.spans)
    # Long enough that the collector compacts while it is timed.
    long = throughput(Agentdiff(folder / "long"), 4 * options.spans, label="HTTP protobuf, compacting")
    peers = [
        throughput(peer(folder / peer.name, home.absolute() / "bin/python"), options.spans // divisor)
        for peer, home, divisor in ((Mlflow, options.mlflow, 1), (Phoenix, options.phoenix, 50))
        if home
    ]
    if not peers:
        return {}
    return {
        "Speed over the faster peer's": ours.rate / max(peer.rate for peer in peers),
        "The same while compacting": long.rate / max(peer.rate for peer in peers),
        "By CPU time": ours.cpu_rate / max(peer.cpu_rate for peer in peers),
        "The smaller peer's bytes over ours": min(peer.size for peer in peers) / ours.size,
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--spans", type=int, default=100_000, help="Phoenix gets 1/50 of them")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mlflow", type=Path, help="a virtual environment that has MLflow")
    parser.add_argument("--phoenix", type=Path, help="a virtual environment that has Phoenix")
    parser.add_argument("--only-protobuf", action="store_true", help="leave out gRPC, JSON and latency")
    options = parser.parse_args()
    print(f"A span is {sum(map(len, Traffic().requests(600, BATCH))) / 600:,.0f} bytes of protobuf.\n")
    print("| Server | Spans | Spans/s | Spans/CPU-s | With deriving | Bytes/span | Peak MB | Ready, s |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rounds = [ratios(folder / str(number), options) for number in range(options.rounds)]
        if not options.only_protobuf:
            throughput(Agentdiff(folder / "grpc"), options.spans, send_grpc, "gRPC")
            throughput(Agentdiff(folder / "json"), options.spans, send_json, "HTTP JSON")
        print()
        for name in rounds[0]:
            each = [found[name] for found in rounds]
            print(f"{name}: {statistics.median(each):.1f}, from {min(each):.1f} to {max(each):.1f}")
        if not options.only_protobuf:
            latency(Agentdiff(folder / "latency"), 500)


if __name__ == "__main__":
    main()
