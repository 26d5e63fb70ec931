"""Runs the manual's Python, and the example for mini-swe-agent."""

import re
import runpy
from pathlib import Path

import pytest
import scripted
from support import FORBIDDEN, FORBIDDING, ROOT

CREATE = "touch notes.txt"
MODELS = {
    "shellvet.deepagents": lambda: scripted.for_deepagents(("execute", {"command": CREATE})),
    "shellvet.pydantic_ai": lambda: scripted.for_pydantic_ai(("bash", {"command": CREATE})),
    "shellvet.openai_agents": lambda: scripted.for_openai_agents(("exec_command", {"cmd": CREATE})),
}
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_manual(code):
    asked = []
    model = next((make() for module, make in MODELS.items() if module in code), None)
    exec(code, {"model": model, "input": lambda question: asked.append(question) or "y"})
    if model:
        assert len(asked) == 1 and CREATE in asked[0] and Path("notes.txt").exists()


def test_mini_swe_agent(monkeypatch, tmp_path, capsys):
    import json

    from minisweagent import models
    from minisweagent.models.test_models import DeterministicModel, make_output

    commands = [CREATE, FORBIDDEN, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; ls"]
    model = DeterministicModel(outputs=[make_output("", [{"command": it}], 0) for it in commands])
    (tmp_path / "policy.json").write_text(json.dumps(FORBIDDING))
    monkeypatch.setenv("SHELLVET_POLICY", str(tmp_path / "policy.json"))
    monkeypatch.setattr(models, "get_model", lambda name, config: model)
    monkeypatch.setattr("sys.argv", ["", "scripted", "Create notes.txt"])
    runpy.run_path(str(ROOT / "examples/mini_swe_agent.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("\nnotes.txt\n\n")
    assert not Path("forbidden").exists()
