"""The settings of MCP servers, from a dict or an editor's file, with `${...}` filled in."""

import io
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5
from dotenv import dotenv_values

from agentgraphs.core.nested import map_text
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.files import read_text

_FORM = '{"mcpServers": {"NAME": {"command": ...} or {"url": ...}}}'
# A default may hold one more variable. A `${` that is never closed matches too, to be refused.
_VARIABLE = re.compile(r"\$\{(?:((?:[^{}]|\{[^{}]*\})*)\})?")
_FROM_ENVIRONMENT = re.compile(r"(?:env:)?(?P<name>\w+)(?::-(?P<default>.*))?", re.DOTALL)


def read_servers(given: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    """Each server's settings by name. All are filled in before any server starts."""
    if isinstance(given, Mapping):
        is_whole = given.keys() & {"mcpServers", "servers"}
        content = dict(given) if is_whole else {"mcpServers": dict(given)}
        source, workspace = "the dict", Path.cwd()
    elif isinstance(given, str | os.PathLike) and "://" not in str(given):
        content, source, workspace = _read(Path(given)), str(given), _workspace(Path(given))
    else:
        raise ConfigError(f"MCP servers are given as the path of a file, or as {_FORM}.")
    match content:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)} if servers:
            variables = _Variables(workspace, _defaults(content.get("inputs")))
        case _:
            raise ConfigError(f"There is no server in {source}. Write {_FORM}.")
    filled = {}
    for name, server in servers.items():
        if not isinstance(server, dict):
            raise ConfigError(f"The MCP server {name!r} in {source} is not an object.")
        # Editors keep a server that is switched off in the file, marked so.
        if _is_on(server.get("disabled")) or not _is_on(server.get("enabled", True)):
            continue
        try:
            server = map_text(_paths_as_text(server), variables.fill)
            filled[name] = _with_env_file(server, variables.workspace)
        except (ConfigError, InputError) as error:
            raise ConfigError(f"The MCP server {name!r} cannot start. {error}") from None
    return filled


def _read(path: Path) -> Any:
    try:
        # json5 leaves the halves of an escaped emoji apart, and json joins them.
        return json.loads(json.dumps(json5.loads(read_text(path))))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not JSON: {error}.".replace("<string>:", "line ")) from None


@dataclass(frozen=True)
class _Variables:
    workspace: Path
    defaults: dict[str, str]

    def fill(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._value(found[1] or ""), text)

    def _value(self, variable: str) -> str:
        places = {
            "workspaceFolder": self.workspace,
            "workspaceFolderBasename": self.workspace.name,
            "userHome": Path.home(),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if variable in places:
            return os.environ.get(variable, str(places[variable]))
        if variable.startswith("input:"):
            return self._input(variable.removeprefix("input:"))
        if not (asked := _FROM_ENVIRONMENT.fullmatch(variable)):
            raise ConfigError(
                f"${{{variable}}} cannot be filled in. Write its value, or ${{NAME}} for an "
                "environment variable."
            )
        if asked["default"] is not None:
            return os.environ.get(asked["name"]) or self.fill(asked["default"])
        if asked["name"] not in os.environ:
            raise ConfigError(f"The variable {asked['name']} is not set.")
        return os.environ[asked["name"]]

    def _input(self, name: str) -> str:
        """An editor would ask for it. The prefix keeps an input named `path` from getting PATH."""
        variable = "AGENTGRAPHS_INPUT_" + re.sub(r"\W", "_", name).upper()
        if (value := os.environ.get(variable, self.defaults.get(name))) is None:
            raise ConfigError(f"${{input:{name}}} has no value. Set the variable {variable}.")
        return value


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _paths_as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_paths_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_on(switch: Any) -> bool:
    return bool(switch) and str(switch).lower() != "false"


def _workspace(path: Path) -> Path:
    folder = path.absolute().parent
    return (folder.parent if folder.name in (".vscode", ".cursor") else folder).resolve()


def _defaults(inputs: Any) -> dict[str, str]:
    listed = [item for item in inputs if isinstance(item, dict)] if isinstance(inputs, list) else []
    return {str(item.get("id")): str(item["default"]) for item in listed if item.get("default")}


def _with_env_file(server: dict[str, Any], workspace: Path) -> dict[str, Any]:
    """The server's own `env` wins over the file's."""
    if not (name := server.pop("envFile", None)):
        return server
    text = read_text(workspace / Path(str(name)).expanduser())
    # Left to itself, dotenv would put nothing in place of a variable that is not set.
    written = dotenv_values(stream=io.StringIO(text), interpolate=False)
    known = {*written, *os.environ}
    for used in re.findall(r"\$\{(\w+)\}", " ".join(filter(None, written.values()))):
        if used not in known:
            raise ConfigError(f"The variable {used}, which {name} uses, is not set.")
    values = dotenv_values(stream=io.StringIO(text))
    given = {key: value for key, value in values.items() if value is not None}
    return server | {"env": given | (server.get("env") or {})}
