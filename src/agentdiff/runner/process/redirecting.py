"""The variables that send an untraced agent's model requests through the proxy, and announce its tests."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agentdiff.capture import announcing
from agentdiff.capture.proxy.upstreams import KEY_VARIABLES, Upstream, upstreams_in
from agentdiff.model.errors import AgentdiffError
from agentdiff.runner.process.environment import append_to
from agentdiff.runner.process.variables import read_env_files

NO_REQUESTS_HINT = """\
No model request came through the proxy. Clients find it through their base URL variables, so this \
happens when the address is in the agent's code, or when the client reads no such variable. Let it read one:
  OpenAI(base_url=os.environ.get("OPENAI_BASE_URL", "https://your.provider/v1"))
  Anthropic(base_url=os.environ.get("ANTHROPIC_BASE_URL"))
  createGoogleGenerativeAI({ baseURL: process.env.GEMINI_API_BASE })
and set that variable to your provider's address. Requests that are signed, as on Bedrock, cannot be \
proxied. Trace such an agent instead:
  pip install opentelemetry-distro opentelemetry-exporter-otlp opentelemetry-instrumentation-botocore
  agentdiff exec -- opentelemetry-instrument python agent.py"""

_PACKAGE = "agentdiff_announcing"
_PLUGIN = f"{_PACKAGE}.pytest_plugin"


def upstreams_for(env: Mapping[str, str], command: Sequence[str], cwd: Path, root: Path) -> list[Upstream]:
    """The providers that the agent would have called.

    An agent that loads a `.env` file keeps the variables that are already set, which will be ours. So an
    address in that file has to be read here, or its key would be sent to another provider.
    """
    starts = [cwd]
    for word in command[1:]:
        with suppress(OSError, ValueError):
            starts += [(cwd / word.partition("::")[0]).resolve(strict=True)]
    folders = {
        folder for start in starts for folder in (start, *start.parents) if folder.is_relative_to(root)
    }
    filed: dict[str, str] = {}
    # The nearest file wins.
    for path in (folder / name for folder in sorted(folders) for name in (".env", ".env.local")):
        with suppress(AgentdiffError, OSError):
            filed |= read_env_files([path] if path.is_file() else [])
    return list(upstreams_in(filed | dict(env)))


def install_pytest_plugin(folder: Path) -> None:
    """Make `folder` look like a site-packages that holds the announcing plugin, and nothing else of ours."""
    (folder / _PACKAGE).symlink_to(announcing.__path__[0])
    (metadata := folder / f"{_PACKAGE}-1.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_PLUGIN} = {_PLUGIN}\n")


def redirected(
    env: Mapping[str, str], variables: Mapping[str, str], plugin_folder: Path, *, is_offline: bool
) -> dict[str, str]:
    """`env` with the proxy's `variables`. Offline, it also has placeholders for the keys that it lacks."""
    changed = {**env, **variables}
    append_to(changed, "PYTHONPATH", str(plugin_folder), os.pathsep)
    if changed.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        append_to(changed, "PYTEST_PLUGINS", _PLUGIN, ",")
    for name in KEY_VARIABLES if is_offline else ():
        changed[name] = changed.get(name) or "agentdiff-offline"
    return changed
