"""Imports point one way, so that each folder can be read knowing only those below it."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

import agentgraphs

# From the bottom up. A module may import its own entry and those on earlier lines.
LAYERS = [
    ["errors"],
    ["files"],
    ["models"],
    [
        "core.files",
        "core.exact",
        "core.old_programs",
        "core.declaration",
        "core.scoped",
        "core.nested",
    ],
    ["core.state", "core.text", "core.schemas", "core.functions"],
    ["core.toolbox", "core.usage", "core.custom_state", "core.stored"],
    ["core.prompt"],
    ["tables"],
    ["core.trust"],
    ["core.runtime"],
    ["core.model"],
    ["core.tool"],
    ["core.middleware"],
    ["core.graph"],
    ["plan", "program"],
    ["patterns.shared"],
    ["patterns"],
    ["middleware", "tools", "specs", "authoring", "compat", "evaluators", "testing"],
    ["display", "serving"],
    ["evaluation", "graphs"],
    ["cli"],
]
RANK = {f"agentgraphs.{name}": rank for rank, names in enumerate(LAYERS) for name in names}


@pytest.fixture(scope="module")
def imports():
    """Each module's imports, with those inside functions and under TYPE_CHECKING."""
    graph = grimp.build_graph("agentgraphs", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def layer_of(module):
    return next((layer for layer in RANK if f"{module}.".startswith(f"{layer}.")), None)


def test_every_module_has_a_layer(imports):
    outside = {module for module in imports if not layer_of(module)}
    assert outside == {"agentgraphs", "agentgraphs.core"}
    assert imports["agentgraphs.core"] == set()


def test_imports_point_one_way(imports):
    def is_allowed(layer, imported):
        # The package itself has no layer: it exports every pattern, so nothing may import it.
        return imported == layer or (imported is not None and RANK[imported] < RANK[layer])

    upwards = [
        f"{module} imports {imported}"
        for module in filter(layer_of, imports)
        for imported in imports[module]
        if not is_allowed(layer_of(module), layer_of(imported))
    ]
    assert upwards == []


def test_imports_have_no_cycle(imports):
    assert set(TopologicalSorter(imports).static_order()) == imports.keys()


def test_no_pattern_reaches_into_another_but_for_an_executor(imports):
    def pattern_of(module):
        return module.split(".")[2] if module.startswith("agentgraphs.patterns.") else None

    borrowed = {
        imported.removeprefix("agentgraphs.patterns.")
        for module in filter(pattern_of, imports)
        for imported in imports[module]
        if pattern_of(imported) not in (None, "shared", "small", pattern_of(module))
    }
    # The worked plans in small/ are made from HuggingGPT's kinds of expert.
    assert borrowed <= {"react", "plan_execute", "hugginggpt.experts", "hugginggpt.workspace"}


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, agentgraphs; print([m for m in sys.modules if m.startswith('lang')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_every_public_name_exists():
    assert all(getattr(agentgraphs, name) for name in agentgraphs.__all__)
