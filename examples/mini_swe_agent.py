"""mini-swe-agent, with its commands in shellvet's sandbox.

python mini_swe_agent.py MODEL 'Fix the failing test'
"""

import sys
from typing import Any

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model

from shellvet import Sandbox


class ShellvetEnvironment(LocalEnvironment):
    def __init__(self, box: Sandbox, **config: Any) -> None:
        super().__init__(**config)
        self.box = box

    def execute(self, action: dict, cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        result = self.box.run(action["command"], cwd=cwd or None, timeout=timeout)
        notes = [f"{it.message} {it.remedy}" for it in result.violations] + result.notices
        output = {
            "output": result.stdout + result.stderr,
            "returncode": result.exit_code,
            "exception_info": "\n".join(notes),
        }
        self._check_finished(output)
        return output


if __name__ == "__main__":
    model, task = sys.argv[1:]
    config = get_config_from_spec("mini.yaml")
    config["agent"].pop("mode", None)
    with Sandbox(mode="workspace") as box:
        environment = ShellvetEnvironment(box)
        agent = DefaultAgent(get_model(model, config["model"]), environment, **config["agent"])
        print(agent.run(task)["submission"])
