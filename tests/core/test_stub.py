"""The stub and the module have the same names. mypy's stubtest cannot read nanobind's functions."""

import ast
from pathlib import Path

from streameval import core

STUB = ast.parse(Path(core.__file__).with_suffix(".pyi").read_text())


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(scope):
    for node in scope.body:
        match node:
            case ast.AnnAssign(annotation=ast.Name("TypeAlias")):
                pass
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.AnnAssign(ast.Name(name))
                | ast.Assign([ast.Name(name)])
            ):
                yield name


def test_the_stub_declares_what_the_module_has():
    assert public(declared(STUB)) == public(vars(core))
    for node in STUB.body:
        if isinstance(node, ast.ClassDef):
            kind = getattr(core, node.name)
            members = getattr(kind, "__members__", vars(kind))
            assert public(declared(node)) == public(members), node.name
