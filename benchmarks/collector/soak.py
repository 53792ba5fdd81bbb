"""The collector's peak memory as a load goes on, compaction included. Linux only.

python benchmarks/collector/soak.py [--spans 1000000]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from extremes import over_http
from servers import Agentdiff
from traffic import Traffic

ROUND, SENDERS = 20_000, 8


def deliver(server, repeat, body):
    # Under another repeat the same spans are new ones, which saves generating them.
    while over_http(server, body, x_agentdiff_repeat=str(repeat)) != "200":
        time.sleep(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    rounds = parser.parse_args().spans // ROUND
    bodies = list(Traffic().requests(ROUND, 512))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(SENDERS) as senders:
        server = Agentdiff(f"{folder}/server")
        try:
            server.start()
            for repeat in range(1, rounds + 1):
                list(senders.map(partial(deliver, server, repeat), bodies))
                if repeat % max(1, rounds // 10) == 0:
                    print(f"{repeat * ROUND:,} spans: at most {server.peak_megabytes():.0f} MB", flush=True)
            print(f"{server.count():,} spans are stored.")
        finally:
            server.stop()
