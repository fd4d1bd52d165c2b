import json
from pathlib import Path

import pytest

from agentgraphs import PlanError, create_program, create_rewoo, load_plan, save_plan
from agentgraphs.plan.references import substitute
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

VERSION_1 = Path(__file__).parent / "fixtures" / "plan_version_1.json"
VERSION_2 = VERSION_1.with_name("plan_version_2.json")
TEXT = VERSION_1.read_text(encoding="utf-8")


def test_a_version_1_file_runs_with_no_planner():
    graph = create_rewoo(ScriptedModel({"solver": ["Answer: 15"]}), [calculator])
    output = graph.invoke(load_plan(VERSION_1) | {"inputs": {"city": "Oslo", "prices": [4, 8]}})
    assert [result["value"] for result in output["results"].values()] == [[5, 10], 15, 2]


def test_a_version_2_file_runs_with_no_model_and_only_as_a_program():
    request = load_plan(VERSION_2) | {"inputs": {"city": "Oslo", "prices": [4, 8]}}
    output = create_program(ScriptedModel({}), [calculator]).invoke(request)
    assert output["answer"] == "Oslo: 15 €"
    with pytest.raises(PlanError, match="list of steps"):
        create_rewoo(ScriptedModel({}), [calculator]).invoke(request)
    with pytest.raises(PlanError, match="Save its source"):
        save_plan("Add.", output["steps"], "unwritten.json")


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2])
def test_what_was_loaded_is_saved_in_the_newest_version_and_means_the_same(tmp_path, path):
    loaded = load_plan(path)
    save_plan(loaded["task"], loaded["saved_plan"], tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text("utf-8"))["version"] == 4
    assert load_plan(tmp_path / "plan.json") == loaded


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "plan.json").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert load_plan(tmp_path / "plan.json") == load_plan(VERSION_1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:60], "line 3 is not valid JSON"),
        ("[]", "not a plan file"),
        ("[" * 100_000, "nested too deeply"),
        (TEXT.replace('"version": 1', '"version": 5'), "reads versions 1 to 4"),
        (TEXT.replace('"version": 1', '"version": 2'), 'no "steps"'),
        (json.dumps({"version": 2, "task": "x", "source": "answer(1)"}), "must be a list"),
        (json.dumps({"version": 2, "task": "x", "source": [" "]}), "is empty"),
        (json.dumps({"version": 2, "task": "x", "source": ["# So.\rmail()"]}), "line break"),
        (json.dumps({"version": 4, "task": "x", "source": ["1"], "steps": []}), 'no "steps"'),
        (TEXT.replace('"each"', '"eech"'), "Unknown key: eech"),
        (TEXT.replace('"purpose"', '"tool"'), "'tool' has two values"),
        (json.dumps({"version": 1, "steps": []}), '"task" must be'),
        (json.dumps({"version": 1, "task": "x"}), '"steps" must be'),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    (tmp_path / "plan.json").write_text(text, encoding="utf-8")
    with pytest.raises(PlanError, match=rf"plan\.json.*{cause}"):
        load_plan(tmp_path / "plan.json")


def test_an_escape_is_saved_and_version_1_has_none(tmp_path):
    path = tmp_path / "plan.json"
    save_plan("x", [{"id": "E1", "tool": "echo", "args": {"text": "gate #!E12"}}], path)

    def text_run():
        return substitute(load_plan(path)["saved_plan"][0]["args"], {}, {})["text"]

    assert text_run() == "gate #E12"
    path.write_text(path.read_text().replace('"version": 4', '"version": 3'))
    assert text_run() == "gate #E12"
    path.write_text(path.read_text().replace('"version": 3', '"version": 1'))
    assert text_run() == "gate #!E12"
