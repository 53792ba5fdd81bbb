from pathlib import Path

import litellm.cost_calculator  # noqa: F401
import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

config = yaml.safe_load((package_dir / "config" / "mini.yaml").read_text())
config["agent"].pop("mode", None)
config["agent"]["instance_template"] = "{{task}}"
model = LitellmModel(model_name="openai/gpt-4o-mini", **config["model"])
agent = DefaultAgent(model, LocalEnvironment(), **config["agent"])
agent.run("Use the shell.")
agent.save(Path("out/shell.traj.json"))
