"""The folder that PATH's `node` is in must be the `.bin` of a `node_modules` that has Mastra."""

import shutil
import subprocess
from pathlib import Path

Path("node_modules").symlink_to(Path(shutil.which("node")).parents[1])
shutil.copy(Path(__file__).with_name("mastra.mjs"), "mastra.mjs")
subprocess.run(["node", "mastra.mjs"], check=True)
