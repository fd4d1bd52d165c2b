"""Files pass by reference, and an expert opens only those of its own turn."""

import base64
import json
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, Expert, InputError, PlanError, create_hugginggpt, create_rewoo
from agentgraphs.cli import main
from agentgraphs.patterns.hugginggpt.workspace import Workspace
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

PIXELS = base64.b64encode(b"pixels").decode()
UPLOAD = f"data:image/png;base64,{PIXELS}"
TASK = {"task": "Read it.", "files": [UPLOAD]}
READ = "#E1 = reading[#input.image1]"


def read(photo: Path) -> str:
    """Read the text in a picture."""
    return photo.read_text()


async def mirror(photo: Path) -> bytes:
    """Mirror a picture."""
    return photo.read_bytes()[::-1]


def echo(text: str) -> str:
    return text


EXPERTS = [
    Expert(read, kind="reading", takes={"photo": "image"}),
    Expert(mirror, kind="mirroring", takes={"photo": "image"}, gives="image/png"),
    echo,
]


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.delenv("AGENTGRAPHS_FILES", raising=False)

    def build(*plans, tools=EXPERTS, **settings):
        build.model = ScriptedModel({"planner": plans, "solver": lambda call: "Done."})
        return create_hugginggpt(build.model, tools, work_folder=tmp_path, **settings)

    return build


@pytest.fixture
def private(tmp_path):
    path = tmp_path / "pictures-private" / "private.png"
    path.parent.mkdir()
    path.write_text("PRIVATE")
    return path


def test_a_file_passes_from_step_to_step_and_never_through_a_prompt(invoke, build, tmp_path):
    output = invoke(build("#E1 = mirroring[#input.image1]\n#E2 = reading[#E1]"), TASK)
    assert output["results"]["E2"]["value"] == "slexip"
    [made] = output["made_files"]
    assert made.endswith(".png")
    assert Path(made).read_bytes() == b"slexip"
    assert output["answer"] == f"Done.\n\nFiles:\n- {made}"
    prompts = "".join(call.text for call in build.model.calls)
    assert "#input.image1: image" in prompts
    assert PIXELS not in prompts
    assert str(tmp_path) not in prompts


def test_an_expert_may_take_several_files_and_return_a_path(build, tmp_path):
    def join(parts: list[Path]) -> Path:
        (tmp_path / "all.txt").write_text("+".join(part.read_text() for part in parts))
        return tmp_path / "all.txt"

    graph = build(
        '#E1 = joining[parts=["#input.a", "#input.b"]]',
        tools=[Expert(join, kind="joining", gives="file")],
    )
    output = graph.invoke(TASK | {"files": {"a": UPLOAD, "b": UPLOAD}})
    assert Path(output["made_files"][0]).read_text() == "pixels+pixels"


def test_a_picture_in_a_chat_message_is_a_file(build):
    blocks = [
        {"type": "text", "text": "Read."},
        {"type": "image_url", "image_url": {"url": UPLOAD}},
    ]
    output = build(READ).invoke({"messages": [HumanMessage(blocks)]})
    assert output["results"]["E1"]["value"] == "pixels"


def test_a_caller_can_name_only_files_that_are_on_offer(build, tmp_path, private, monkeypatch):
    offered = tmp_path / "pictures"
    offered.mkdir()
    (offered / "cat.png").write_text("cat")
    (offered / "link.png").symlink_to(private)
    cat = TASK | {"files": [offered / "cat.png"]}
    assert build(READ, read_from=[offered]).invoke(cat)["results"]["E1"]["value"] == "cat"
    roundabout = offered / ".." / "pictures-private" / "private.png"
    for path in (private, offered / "link.png", roundabout, tmp_path / "absent.png"):
        with pytest.raises(InputError, match="may not be read"):
            build(read_from=[offered]).invoke(TASK | {"files": [path]})
    with pytest.raises(InputError, match="does not exist"):
        build(read_from=[offered]).invoke(TASK | {"files": [offered / "absent.png"]})
    with pytest.raises(InputError, match=r"^[^']*cat.png may not be read"):
        build().invoke(cat)
    monkeypatch.setenv("AGENTGRAPHS_FILES", str(offered))
    assert build(READ).invoke(cat)["results"]["E1"]["value"] == "cat"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"files": "cat.png"}, "must be a list"),
        ({"files": [7]}, "not int"),
        ({"files": ["data:image/png;base64,%%"]}, "cannot be read"),
        ({"files": ["a\0b"]}, "cannot be read"),
        ({"files": {"my photo": UPLOAD}}, "one word"),
        ({"files": [UPLOAD] * 101}, "over the limit"),
        ({"inputs": {"image1": 1}}, "both a file and an input"),
        ({"inputs": [1]}, "must be a dict"),
    ],
)
def test_bad_files_are_refused_before_any_call(build, given, message):
    with pytest.raises(InputError, match=message):
        build().invoke(TASK | given)


def test_a_folder_that_does_not_exist_is_refused(build, tmp_path):
    with pytest.raises(ConfigError, match="read_from must name an existing path"):
        build(read_from=[tmp_path / "absent"])


@pytest.mark.parametrize("wrong", ["cat.png", "#input.audio1", "#E2"])
def test_the_planner_is_told_of_a_wrong_type_and_repairs_it(build, wrong):
    graph = build(f"#E2 = echo[hi]\n#E1 = reading[{wrong}]", READ)
    output = graph.invoke(TASK | {"files": [f"data:audio/mpeg;base64,{PIXELS}", UPLOAD]})
    complaint = build.model.calls[1].question
    assert f"Step E1: 'photo' must be of type image, and {wrong} is not" in complaint
    assert "Of that type are: #input.image1." in complaint
    assert output["results"]["E1"]["value"] == "pixels"


@pytest.mark.parametrize("mime_type", ["audio/wav", "audio/x-wav", "audio/mp3", "audio/mpeg"])
def test_a_recording_is_audio_however_its_type_is_spelled(build, mime_type):
    graph = build(
        "#E1 = hearing[#input.audio1]",
        tools=[Expert(read, kind="hearing", takes={"photo": "audio"})],
    )
    output = graph.invoke(TASK | {"files": [f"data:{mime_type};base64,{PIXELS}"]})
    assert output["results"]["E1"]["value"] == "pixels"


def test_a_small_planner_sees_a_file_passed_but_not_to_an_expert_that_may_write(build):
    build(READ, profile="small").invoke(TASK)
    shown = "\n".join(m.text for m in build.model.calls[0].messages if m.type == "ai")
    assert "[#input.image1]" in shown
    assert "reading" not in shown
    assert "mirroring" not in shown


def test_a_saved_plan_cannot_name_a_path(build, private):
    for photo in (str(private), "#input.path"):
        plan = [{"id": "E1", "tool": "reading", "args": {"photo": photo}}]
        with pytest.raises(PlanError, match="must be of type image"):
            build().invoke(TASK | {"saved_plan": plan, "inputs": {"path": str(private)}})


def test_a_path_in_a_result_is_not_opened(invoke, build, private):
    earlier = invoke(build("#E1 = mirroring[#input.image1]"), TASK)["made_files"][0]
    for path in (private, earlier):
        output = invoke(build(f"#E1 = echo[{path}]\n#E2 = reading[#E1[0]]"), TASK)
        assert "not a file that the caller supplied" in output["results"]["E2"]["error"]


def test_a_path_in_an_edited_call_is_not_opened(build, private, thread):
    graph = build(READ, approve_tools=["read"], checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    edit = {"type": "edit", "edited_action": {"args": {"photo": str(private)}}}
    output = graph.invoke(Command(resume=edit), thread)
    assert "not a file that the caller supplied" in output["results"]["E1"]["error"]


def test_another_pattern_cannot_hand_an_expert_a_path(private):
    model = ScriptedModel([f"#E1 = read[{private}]", "", "Done."])
    output = create_rewoo(model, [Expert(read, kind="reading")]).invoke({"task": "Read it."})
    assert "only hugginggpt" in output["results"]["E1"]["error"]


def test_files_hold_for_one_turn(build, thread):
    graph = build(READ, READ, "[]", checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    assert graph.invoke({"task": "Again."}, thread)["results"] == {}
    assert "Unknown input" in build.model.calls[-2].question


def test_the_command_line_offers_its_files_to_the_vision_experts(monkeypatch, capsys, private):
    model = ScriptedModel([READ, "Done."])
    monkeypatch.setattr("agentgraphs.core.runtime.options.resolve_model", lambda spec: model)
    monkeypatch.setattr("agentgraphs.tools.choice.vision_experts", lambda: EXPERTS)
    monkeypatch.setattr("tempfile.tempdir", str(private.parent))
    command = ["run", "Read it.", "--model", "openai:any", "--json", "--file", str(private)]
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["results"]["E1"]["value"] == "PRIVATE"
    assert main([*command, "--pattern", "react"]) != 0
    assert "takes no --file" in capsys.readouterr().err


@pytest.mark.parametrize("plan", [READ, "#E1 = mirroring[#input.image1]", ""])
def test_only_the_files_that_steps_made_outlast_the_turn(invoke, build, tmp_path, plan):
    made = [
        Path(file) for file in invoke(build(plan or "No steps are needed."), TASK)["made_files"]
    ]
    assert set(tmp_path.rglob("*")) == {*made, *(file.parent for file in made)}


def test_an_upload_goes_when_there_is_no_plan_to_run(build, tmp_path, thread):
    with pytest.raises(PlanError):
        build().invoke(TASK | {"saved_plan": "none"})
    graph = build(READ, review_plan=True, checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    graph.invoke(Command(resume={"type": "reject"}), thread)
    assert list(tmp_path.iterdir()) == []


def test_a_turn_that_is_rewound_gets_its_upload_back(build, tmp_path, thread):
    graph = build(READ, read_only=True, checkpointer=InMemorySaver())
    graph.invoke(TASK, thread)
    [planned] = [state for state in graph.get_state_history(thread) if state.next == ("tool",)]
    assert graph.invoke(None, planned.config)["results"]["E1"]["value"] == "pixels"
    assert list(tmp_path.iterdir()) == []


def test_a_path_in_an_edited_state_is_not_deleted(private, tmp_path):
    space = Workspace(tmp_path, "turn")
    space.receive([UPLOAD], None)
    space.discard({"a": str(private), "b": f"{space.folder}/../pictures-private/private.png"})
    assert private.exists()
