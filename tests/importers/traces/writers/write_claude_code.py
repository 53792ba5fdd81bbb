import shutil
import subprocess
from pathlib import Path

import claude_agent_sdk
import shop

program = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
command = [
    program,
    "-p",
    "Hand this over.",
    "--model",
    "claude-sonnet-4-5",
    "--allowedTools",
    "Bash,Agent,Task",
]
streamed = subprocess.run(
    [*command, "--output-format", "stream-json", "--verbose"], stdout=subprocess.PIPE, check=True
)
Path("out/claude-code-stream.jsonl").write_bytes(streamed.stdout)
(project,) = (Path.home() / ".claude" / "projects").iterdir()
shutil.copytree(project, "out/claude-code")
for path in Path("out").rglob("*.jsonl"):
    shop.drop_makers_prompts(path)
