"""A folder of recipes, and which of them can run with a graph's tools."""

import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from agentgraphs.errors import ConfigError, InputError, PlanError
from agentgraphs.program.check import check_program
from agentgraphs.program.functions import Functions
from agentgraphs.program.programs import Programs
from agentgraphs.program.recipes.file import Recipe, read_recipe

Folder = str | os.PathLike[str]


class Recipes:
    """A folder's recipes. It is read once, so an unreviewed file cannot join a running agent."""

    def __init__(self, folder: Folder) -> None:
        if not isinstance(folder, str | os.PathLike) or not Path(folder).expanduser().is_dir():
            raise ConfigError(f"recipes must be a folder, and {str(folder)!r} is not one.")
        self._folder = Path(folder).expanduser()
        self._files: dict[str, Path] = {}
        self._recipes: dict[str, Recipe] = {}
        self._usable: dict[str, list[Recipe]] = {}
        for path in recipe_files(self._folder):
            try:
                recipe = read_recipe(path)
            except InputError as error:
                raise ConfigError(str(error)) from None
            if (first := self._files.setdefault(recipe.name, path)) != path:
                raise ConfigError(f"{first} and {path} both define {recipe.name}. Rename one.")
            self._recipes[recipe.name] = recipe

    def named(self, name: object) -> Recipe:
        """The recipe with this name. Raises InputError if there is none."""
        if not isinstance(name, str) or name not in self._recipes:
            known = ", ".join(self._recipes) or "none"
            raise InputError(f"{self._folder} has no recipe {name!r}. It has: {known}.")
        return self._recipes[name]

    def usable(self, functions: Functions) -> list[Recipe]:
        """The recipes that pass `check_program` with these tools.

        This warns about the other recipes, and it blocks.
        """
        key = json.dumps([[name, f.tool.schema] for name, f in functions.items()], default=str)
        if key not in self._usable:
            faults = {name: _fault(one, functions) for name, one in self._recipes.items()}
            self._usable[key] = [self._recipes[name] for name in faults if not faults[name]]
            if unfit := [f"\n{self._files[n].name}: {why}" for n, why in faults.items() if why]:
                warnings.warn(
                    f"These recipes in {self._folder} cannot run with this graph's tools, and are "
                    f"not offered:{''.join(unfit)}",
                    stacklevel=3,
                )
        return self._usable[key]


def recipe_files(folder: Path) -> Iterator[Path]:
    """The folder's Python files, apart from those whose names start with `.` or `_`."""
    return (path for path in sorted(folder.glob("[!._]*")) if path.suffix.lower() == ".py")


def _fault(recipe: Recipe, functions: Functions) -> str | None:
    try:
        # The type check is left until the recipe is run.
        check_program(Programs([recipe.source], functions), types=False)
    except PlanError as error:
        return str(error).partition("\n")[0]
    return None
