import json
import re

import pytest

from agentgraphs import ConfigError
from agentgraphs.tools.mcp.settings import read_servers

FROM_AN_EDITOR = """// Shared with the team.
{
  "inputs": [{"id": "api-key", "password": true}, {"id": "region", "default": "north"},],
  "servers": {
    "notes": {
      "command": "${workspaceFolder}/serve", /* built by make */
      "args": ["${input:api-key}", "${input:region}", "http://127.0.0.1/a,]",],
      "envFile": "${workspaceFolder}/notes.env",
      "env": {"MODE": "own"},
    },
    "off": {"command": "${UNSET}", "enabled": false},
  },
}
"""


@pytest.fixture
def filled(write, monkeypatch):
    monkeypatch.setenv("SET", "yes")
    monkeypatch.setenv("EMPTY", "")

    def read(**server):
        return read_servers(write("mcp.json", json.dumps({"servers": {"one": server}})))["one"]

    return read


def test_reads_the_file_that_an_editor_keeps(write, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTGRAPHS_INPUT_API_KEY", "${kept}")
    write("notes.env", "MODE=file\nFEE=€5\n")
    assert read_servers(write(".vscode/mcp.json", FROM_AN_EDITOR)) == {
        "notes": {
            "command": f"{tmp_path}/serve",
            "args": ["${kept}", "north", "http://127.0.0.1/a,]"],
            "env": {"MODE": "own", "FEE": "€5"},
        }
    }


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("${SET} ${env:SET}", "yes yes"),
        ("${SET:-no}", "yes"),
        ("${UNSET:-a:b} ${EMPTY:-c}${UNSET:-}", "a:b c"),
        ("${UNSET:-${SET}}", "yes"),
        ("$5 {} 🙂", "$5 {} 🙂"),
    ],
)
def test_variables_are_filled_in(filled, written, value):
    assert filled(args=[written]) == {"args": [value]}


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"args": ["${env:UNSET}"]}, "UNSET is not set"),
        ({"args": ["${input:path}"]}, "Set the variable AGENTGRAPHS_INPUT_PATH"),
        ({"args": ["${config:python.path}"]}, "${config:python.path} cannot be filled in"),
        ({"args": ["${SET"]}, "cannot be filled in"),
        ({"envFile": "gone.env"}, "gone.env cannot be read"),
        ({"envFile": "a.env"}, "UNSET, which a.env uses"),
    ],
)
def test_a_missing_value_is_named(filled, write, server, cause):
    write("a.env", "KEY=${UNSET}")
    with pytest.raises(ConfigError, match=f"'one'.*{re.escape(cause)}"):
        filled(**server)


def test_false_in_quotes_does_not_switch_a_server_off(filled):
    assert filled(command="serve", disabled="false")["command"] == "serve"


def test_a_dict_is_read_like_a_file_and_may_hold_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("SET", "yes")
    servers = {"one": {"command": tmp_path, "args": [tmp_path, "${SET}"]}}
    expected = {"one": {"command": str(tmp_path), "args": [str(tmp_path), "yes"]}}
    assert read_servers(servers) == read_servers({"mcpServers": servers}) == expected
