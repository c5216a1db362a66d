"""The import graph: its layers, its lack of cycles, and what lightweight entry points load."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import hrljax

# Each package or top-level module may import only from those before it.
LAYERS = [
    *("errors", "text", "ops", "kernel", "settings", "fields", "labelled"),
    *("envs", "parts", "learners", "core", "identity", "testing", "gymnax"),
    *("config", "storage", "results", "analysis", "gym"),
    *("engine", "tuning", "cli", "__main__"),
]
PACKAGE_DIRECTORY = Path(hrljax.__file__).parent
PATH_BY_MODULE = {
    ".".join(path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in PACKAGE_DIRECTORY.rglob("*.py")
    if path != PACKAGE_DIRECTORY / "__init__.py"  # it imports everything, but lazily
}


def iterate_referenced_names(path):
    """Yield the dotted name of each import at any depth, and of each `hrljax.NAME` expression."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            case ast.Attribute(value=ast.Name(id="hrljax")):
                yield f"hrljax.{node.attr}"


def find_imported_modules(path):
    """Return the hrljax modules that a file imports, without the prefix `hrljax.`."""
    modules = set()
    for name in iterate_referenced_names(path):
        package, _, name = name.partition(".")
        if package == "hrljax":
            name = hrljax._MODULE_BY_NAME.get(name, name)
            modules.add(name if name in PATH_BY_MODULE else name.rpartition(".")[0])
    return modules - {""}


def list_loaded_modules(code):
    """Run `code` in a new interpreter, and return the names in its `sys.modules`."""
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


@pytest.fixture(scope="module")
def import_graph():
    return {module: find_imported_modules(path) for module, path in PATH_BY_MODULE.items()}


def test_every_module_belongs_to_a_layer():
    assert {module.partition(".")[0] for module in PATH_BY_MODULE} <= set(LAYERS)


def test_no_module_imports_a_later_layer(import_graph):
    def get_layer_index(module):
        return LAYERS.index(module.partition(".")[0])

    violations = [
        f"{module} imports {imported}"
        for module, imports in import_graph.items()
        for imported in imports
        if get_layer_index(imported) > get_layer_index(module)
    ]
    assert violations == []


def test_imports_have_no_cycle(import_graph):
    graphlib.TopologicalSorter(import_graph).prepare()  # raises CycleError, which lists the cycle


def test_worker_imports_no_environment_or_learner():
    worker_modules = [
        f"hrljax.{module}" for module in PATH_BY_MODULE if module.startswith("engine.worker")
    ]
    loaded_modules = list_loaded_modules(f"import {', '.join(worker_modules)}")
    assert not {"hrljax.envs", "hrljax.learners", "flax", "pydantic", "xarray"} & loaded_modules


def test_command_line_and_validation_import_neither_jax_nor_flax():
    code = "import hrljax.cli, hrljax.fields, hrljax.settings.validation, hrljax.settings.registry"
    assert not {"jax", "flax"} & list_loaded_modules(code)
