"""What an editor shows of a factory is whole and true: its docstring and its types."""

import inspect
import re
import shutil
from typing import get_args, get_type_hints

import pytest

from agentgraphs.core.runtime.options import Options
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel
from tests.test_docs import ROOT, plausible_reply

pytestmark = [pytest.mark.sample(4), pytest.mark.parametrize("name", PATTERNS)]

WITHOUT_TOOLS = {"plan_and_solve", "reflection", "self_discover", "tree_of_thoughts"}
WITH_NATIVE_CALLS = {"adaptive", "babyagi", "lats", "plan_execute", "program", "react", "reflexion"}


def section(name, title):
    found = re.search(rf"^{title}:\n(.*?)(?=^\S|\Z)", inspect.getdoc(factory(name)), re.M | re.S)
    return inspect.cleandoc("\n" + found[1])


def arguments(name):
    return dict(re.findall(r"^(\w+): (.*(?:\n .*)*)", section(name, "Args"), re.M))


def quoted(text):
    return set(re.findall(r"`(\w+)`", text))


def declared(name):
    """The input's and the output's type in the factory's signature."""
    return get_args(get_type_hints(factory(name))["return"])[-2:]


def test_the_example_runs_and_returns_the_declared_keys(name, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "agentgraphs.core.runtime.options.resolve_model", lambda _: ScriptedModel(plausible_reply)
    )
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/documents", "notes")
    names = {}
    exec(re.search(r"```python\n(.*)```", section(name, "Example"), re.S)[1], names)
    assert names["graph"].name == name
    assert names["output"]["answer"]
    assert names["output"].keys() == get_type_hints(declared(name)[1]).keys() - {"citations"}


def test_the_declared_input_is_the_graphs(name):
    assert declared(name)[0] is factory(name)().builder.input_schema


def test_every_argument_that_applies_is_explained_and_no_other(name):
    expected = {*inspect.signature(factory(name)).parameters, *Options.__annotations__}
    expected.remove("options")
    if name in WITHOUT_TOOLS:
        expected -= {"approve_tools", "cite", "read_only"}
    if name not in WITH_NATIVE_CALLS:
        expected.remove("tool_calling")
    if not factory(name)().builder.blueprint.review:
        expected.remove("review_plan")
    assert arguments(name).keys() == expected


def test_the_roles_and_prompts_are_named(name):
    blueprint = factory(name)().builder.blueprint
    roles = {*blueprint.roles, *(prompt.role for prompt in blueprint.prompts)}
    assert quoted(arguments(name)["models"]) == roles
    assert quoted(arguments(name)["prompts"]) == {prompt.name for prompt in blueprint.prompts}
    assert quoted(arguments(name)["examples"]) == {blueprint.prompts[0].name}


def test_the_keys_of_the_input_and_output_are_named(name):
    keys = {key for schema in declared(name) for key in get_type_hints(schema)}
    assert quoted(section(name, "Returns")) == keys - {"citations"}  # Named under `cite`.
