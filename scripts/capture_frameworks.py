"""Record the fixtures in tests/runs/assemble/captures again, from the frameworks' latest releases.

python -m scripts.capture_frameworks [RECIPE...]
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from agentdiff_collector.otlp.encode import requests_of, to_json
from tests.support.frameworks import installed, recorded
from tests.support.places import ROOT
from tests.support.recipes import CAPTURES, RECIPES

MACHINE = ("host.", "os.", "process.")


def save(name, records, served, folder):
    # Resources and stack traces describe the machine that they were recorded on.
    for record in records:
        resource = record.origin.resource
        record.origin.resource = {key: resource[key] for key in resource if not key.startswith(MACHINE)}
    text = "".join(f"{to_json(request)}\n" for request in requests_of(records))
    for private, public in ((folder, "/app"), (ROOT, "/app"), (sys.base_prefix, "/usr")):
        text = text.replace(str(private), public)
    (CAPTURES / f"{name}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    index = CAPTURES / "served.json"
    known = json.loads(index.read_text()) | {name: served}
    lines = [f"  {json.dumps(key)}: {json.dumps(known[key])}" for key in sorted(known)]
    index.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or RECIPES:
        with tempfile.TemporaryDirectory() as temporary:
            folder, recipe = Path(temporary), RECIPES[name]
            save(name, *recorded(recipe, installed(recipe, folder), folder), folder)
        print(name)
