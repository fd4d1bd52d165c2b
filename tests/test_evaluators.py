import sys

import psutil
import pytest
from pydantic import BaseModel, field_validator

from agentgraphs import ConfigError, Score, create_reflexion
from agentgraphs.evaluators import command_evaluator, schema_evaluator
from agentgraphs.testing import ScriptedModel


class Order(BaseModel):
    boxes: int

    @field_validator("boxes")
    @classmethod
    def in_pairs(cls, boxes):
        if boxes % 2:
            raise ValueError("boxes come in pairs")
        return boxes


def python(**settings):
    return command_evaluator([sys.executable, "-S", "answer.txt"], **settings)


@pytest.mark.parametrize("schema", [Order, Order.model_json_schema()], ids=["pydantic", "json"])
def test_a_schema_names_what_does_not_fit(schema):
    check = schema_evaluator(schema)
    assert check('Here:\n```json\n{"boxes": 2}\n```') == Score(1, True)
    assert check('{"boxes": "many"}').feedback.startswith("boxes: ")
    assert "not valid JSON" in check("Two boxes.").feedback
    assert not check("{}").passed


def test_a_models_own_validators_count():
    assert "in pairs" in schema_evaluator(Order)('{"boxes": 3}').feedback


@pytest.mark.parametrize("schema", [int, {"type": "box"}])
def test_what_is_no_schema_is_refused(schema):
    with pytest.raises(ConfigError, match=r"^schema "):
        schema_evaluator(schema)


def test_the_users_tests_guide_reflexion_and_their_folder_is_untouched(tmp_path):
    (tmp_path / "check.py").write_text("from solution import double\nassert double(3) == 6\n")
    tests = command_evaluator([sys.executable, "check.py"], filename="solution.py", folder=tmp_path)
    drafts = [f"Use:\n```python\ndef double(n):\n    return n {op} 2\n```" for op in "+*"]
    model = ScriptedModel({"agent": drafts, "reflector": ["Multiply."]})
    output = create_reflexion(model, evaluator=tests).invoke({"task": "Write double."})
    assert [attempt["passed"] for attempt in output["attempts"]] == [False, True]
    assert 'File "check.py"' in model.calls[1].question
    assert "assert double(3) == 6" in model.calls[1].question
    assert [path.name for path in tmp_path.iterdir()] == ["check.py"]


def test_the_answer_is_text_on_standard_input_and_never_part_of_the_command():
    echo = command_evaluator(f"'{sys.executable}' -c 'print(input())'")
    assert echo("$(echo hi); `é`") == Score(1, True, "$(echo hi); `é`")


@pytest.mark.parametrize(
    "answer", ["print(7)", "```sh\nls\n```\nThen:\n```py\nprint(7)\n```", "```python\nprint(7)"]
)
def test_the_longest_code_block_is_the_attempt(answer):
    assert python()(answer) == Score(1, True, "7")


def test_a_whole_answer_can_be_checked():
    assert "SyntaxError" in python(extract_code=False)("```\nprint(7)\n```").feedback


def test_a_silent_failure_gives_its_status():
    assert python()("raise SystemExit(3)") == Score(0, False, "The command exited with status 3.")


def test_endless_output_is_stopped_and_trimmed():
    score = python(seconds=0.3)("while True: print('x' * 999)")
    assert not score.passed
    assert score.feedback.endswith("Timed out after 0.3 seconds.")
    assert len(score.feedback) < 3_000


def test_no_child_outlives_the_command():
    child = "[sys.executable, '-c', 'import time; time.sleep(60)']"
    score = python()(f"import subprocess, sys\nprint(subprocess.Popen({child}).pid)")
    children = [process for process in psutil.process_iter() if process.pid == int(score.feedback)]
    _, left = psutil.wait_procs(children, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


def test_keys_are_not_inherited(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    code = "import os; print(os.getenv('OPENAI_API_KEY'), os.getenv('MODE'))"
    assert python(env={"MODE": "quick"})(code).feedback == "None quick"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": ""}, "empty"),
        ({"command": "pytest 'open"}, "cannot be read"),
        ({"command": None}, "cannot be read"),
        ({"folder": "no-such-folder"}, "no-such-folder"),
        ({"filename": "../outside.py"}, "inside the folder"),
        ({"seconds": 0}, "above zero"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        command_evaluator(**{"command": "pytest"} | settings)


def test_a_missing_program_is_an_error_and_no_failed_attempt():
    with pytest.raises(ConfigError, match="Cannot run the command 'no-such-program'"):
        command_evaluator("no-such-program")("x")
