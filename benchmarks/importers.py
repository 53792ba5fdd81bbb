"""What a large result file costs to ingest, against only parsing it with `json.load`.

python -m benchmarks.importers [--runs 4000]
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MIB = 2**20


def episode(number, chance):
    """A τ-bench episode of 12 tool calls, each with a result of about 8 KB."""
    messages = [{"role": "system", "content": "Be brief. " * 500}, {"role": "user", "content": "Help."}]
    for step in range(12):
        call = {"id": f"c{step}", "function": {"name": "find", "arguments": json.dumps({"id": step})}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": chance.randbytes(4000).hex()})
    return {"task_id": number // 4, "reward": 1.0, "info": {}, "traj": messages, "trial": number % 4}


def measured(name, *command):
    process = subprocess.Popen([sys.executable, *map(str, command)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{name:34} {seconds:6.1f} CPU-s {peak:6.0f} MiB   exit {os.waitstatus_to_exitcode(status)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    runs, chance = parser.parse_args().runs, random.Random(0)
    with tempfile.TemporaryDirectory() as temporary:
        results, padded = Path(temporary, "results.json"), Path(temporary, "padded.json.gz")
        with results.open("w") as file:
            for number in range(runs):
                file.write(("," if number else "[") + json.dumps(episode(number, chance)))
            file.write("]")
        opening = "[" + json.dumps(episode(0, chance)) + ","
        padded.write_bytes(gzip.compress(opening.encode()) + gzip.compress(b" " * 64 * MIB) * 160)
        print(f"{runs:,} runs in {results.stat().st_size / MIB:,.0f} MiB")
        measured("json.load", "-c", "import json, sys; json.load(open(sys.argv[1]))", results)
        measured(
            "ingest", "-m", "agentdiff", "ingest", results, "--ref", "a", "--store", Path(temporary, "a")
        )
        measured(
            "refusing 10 GiB of gzipped blanks",
            "-m",
            "agentdiff",
            "ingest",
            padded,
            "--store",
            Path(temporary, "b"),
        )


if __name__ == "__main__":
    main()
