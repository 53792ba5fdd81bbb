"""What the proxy adds to the time until a stream's first chunk, while many streams are open.

    python -m benchmarks.proxy [--streams 50] [--seconds 10] [--rounds 3] [--litellm PATH]

A scripted provider, each proxy and the client are separate processes on loopback. The client keeps a number
of streams open, and starts a new one whenever one ends. Each has a 10 KB request, and 40 chunks 50 ms apart.
PATH is the `litellm` command of an environment with `litellm[proxy]`. The routes take turns, so that other
load on the machine affects them alike.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import psutil
from aiohttp import web

from benchmarks.collector.servers import free_port

CHUNKS, INTERVAL = 40, 0.05
KEY = "sk-only-for-this-benchmark"
HISTORY = [
    {"role": role, "content": f"Message {n}. " * 40} for n in range(10) for role in ("assistant", "user")
]


def provider(port):
    async def stream(request):
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for number in range(1, CHUNKS + 1):
            choice = {
                "index": 0,
                "delta": {"content": "word "},
                "finish_reason": "stop" if number == CHUNKS else None,
            }
            chunk = {
                "id": "c",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "gpt-4o",
                "choices": [choice],
            }
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await asyncio.sleep(INTERVAL)
        await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", stream)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


def agentdiff_proxy(upstream, pipe):
    from agentdiff.capture.proxy.server import running_proxy
    from agentdiff.capture.proxy.traffic import Traffic
    from agentdiff.capture.proxy.upstreams import upstreams_in

    traffic = Traffic(repeat="1", upstreams=[next(upstreams_in({"OPENAI_BASE_URL": upstream}))])
    with running_proxy() as proxy, proxy.serving(traffic) as variables:
        pipe.send(variables["OPENAI_BASE_URL"])
        pipe.recv()


def litellm_proxy(command, upstream, stack):
    folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
    model = {"model": "openai/gpt-4o", "api_base": upstream, "api_key": "unused"}
    config = {"model_list": [{"model_name": "gpt-4o", "litellm_params": model}]}
    (folder / "config.yaml").write_text(json.dumps(config))
    # LiteLLM is to fetch none of its lists, and to report nothing.
    lists = (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
    env = {f"LITELLM_LOCAL_{name}": "True" for name in lists}
    env |= {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "LITELLM_MASTER_KEY": KEY}
    flags = [
        "--config",
        folder / "config.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--telemetry",
        "False",
    ]
    process = subprocess.Popen([command, *flags], env=os.environ | env, cwd=folder, stdout=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return f"http://127.0.0.1:{port}/v1", process.pid


async def first_chunk_ms(client, url):
    body = json.dumps(
        {"model": "gpt-4o", "stream": True, "messages": HISTORY, "seed": random.getrandbits(30)}
    )
    started = time.perf_counter()
    async with client.post(f"{url}/chat/completions", data=body) as response:
        response.raise_for_status()
        await response.content.readany()
        waited = time.perf_counter() - started
        await response.read()
    return waited * 1000


async def load(url, streams, seconds):
    """The waits of the streams that began while all the others were open."""
    waits, ramp = [], CHUNKS * INTERVAL
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as client:

        async def keep_one_open(number):
            await asyncio.sleep(ramp * number / streams)
            await first_chunk_ms(client, url)
            while time.monotonic() < deadline:
                waits.append(await first_chunk_ms(client, url))

        deadline = time.monotonic() + ramp + seconds
        await asyncio.gather(*map(keep_one_open, range(streams)))
    return waits


def wait_until_up(url):
    for _ in range(600):
        with suppress(aiohttp.ClientConnectionError):
            return asyncio.run(load(url, 1, 0))
        time.sleep(0.5)
    raise SystemExit(f"nothing answers at {url}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--litellm", metavar="PATH")
    options = parser.parse_args()
    upstream = f"http://127.0.0.1:{(port := free_port())}/v1"
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=provider, args=(port,), daemon=True).start()
    (proxy := multiprocessing.Process(target=agentdiff_proxy, args=(upstream, theirs), daemon=True)).start()
    with ExitStack() as stack:
        routes = {"direct": (upstream, None), "agentdiff": (ours.recv(), proxy.pid)}
        if options.litellm:
            routes["LiteLLM"] = litellm_proxy(options.litellm, upstream, stack)
        waits, cpu = {name: [] for name in routes}, dict.fromkeys(routes, 0.0)
        for url, _ in routes.values():
            wait_until_up(url)
        for _ in range(options.rounds):
            for name, (url, pid) in routes.items():
                before = cpu_seconds(pid)
                waits[name] += asyncio.run(load(url, options.streams, options.seconds))
                cpu[name] += cpu_seconds(pid) - before
    print("| Route | Streams | Median, ms | Added, ms | p95, ms | Proxy's CPU for a stream, ms |")
    print("|---|---|---|---|---|---|")
    for name, times in waits.items():
        added, streams = (
            median(times) - median(waits["direct"]),
            len(times) + options.rounds * options.streams,
        )
        cells = (median(times), added, quantiles(times, n=20)[-1], 1000 * cpu[name] / streams)
        print(f"| {name} | {len(times)} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


def cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2]) if pid else 0


if __name__ == "__main__":
    main()
