"""The rules that keep pycuda._jit a one-way pipeline."""
from __future__ import annotations

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pycuda._jit


ROOT = Path(pycuda._jit.__file__).parent
MODULES = {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes())
           for path in ROOT.rglob("*.py")}
#: A package may import only those with a lower number.
LAYERS = {"__init__": 0, "base": 1, "binary": 2, "cxx": 3, "cache": 4, "toolkit": 5,
          "compilers": 6, "linkers": 6, "build": 7, "queries": 8, "bundles": 9, "module": 10,
          "calls": 11, "cli": 12}


def imports(tree):
    """Yield each imported name in full, also from inside functions, as a tuple of its parts."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


def test_imports_go_one_way():
    wrong = [(module, name) for module, tree in MODULES.items() for name in imports(tree)
             if name[:2] == ("pycuda", "_jit") and name[2] != module[0]
             and LAYERS[name[2]] >= LAYERS[module[0]]]
    assert len(MODULES) > 20 and not wrong


def test_no_import_cycle():
    def module_of(name):
        return name[2:] if name[2:] in MODULES else name[2:-1]

    graph = {module: {module_of(name) for name in imports(tree) if name[:2] == ("pycuda", "_jit")}
             for module, tree in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(MODULES)


def test_a_fork_waits_for_each_import_in_a_function():
    def has_bare_import(node):
        if isinstance(node, ast.With) and "forks.postponed" in map(ast.unparse, node.items):
            return False
        return isinstance(node, ast.Import | ast.ImportFrom) or any(
            map(has_bare_import, ast.iter_child_nodes(node)))

    found = {node.name for tree in MODULES.values() for node in ast.walk(tree)
             if isinstance(node, ast.FunctionDef) and has_bare_import(node)}
    assert not found


def test_packages_are_small():
    assert max(Counter(module[:-1] for module in MODULES).values()) <= 15


def test_nothing_imports_the_driver_or_the_public_module():
    outside = [("pycuda", "driver"), ("pycuda", "_driver"), ("pycuda", "compiler")]
    assert not [(module, name) for module, tree in MODULES.items() for name in imports(tree)
                if name[:2] in outside]


def users_of(*attributes):
    return {module for module, tree in MODULES.items() for node in ast.walk(tree)
            if isinstance(node, ast.Attribute) and node.attr in attributes}


def test_only_the_settings_read_the_environment():
    assert users_of("environ", "getenv") == {("base", "settings")}


def test_only_one_module_loads_code():
    assert users_of("module_from_buffer") == {("module", "load")}


def test_each_package_says_what_it_may_import():
    assert not [module for module, tree in MODULES.items()
                if module[-1] == "__init__" and "import" not in (ast.get_docstring(tree) or "")]
