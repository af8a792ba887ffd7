import ast
from importlib.util import resolve_name
from pathlib import Path

import jaxpls

PACKAGE = Path(jaxpls.__file__).parent
# From low to high. Names on one line may import each other.
LAYERS = """
_backend
kernels
_routes
_pls
steps
_engine
_resampling
_inputs
_results
_analyses selectors
_storage
methods plot sklearn
"""
HEIGHT = {name: height for height, line in enumerate(LAYERS.split("\n")) for name in line.split()}


def imported_layers(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("jaxpls."))


def test_imports_point_down():
    edges = [
        (path.relative_to(PACKAGE), layer)
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "__init__.py"
        for layer in imported_layers(path)
    ]
    assert (Path("_pls/loop.py"), "kernels") in edges
    upward = [
        f"{path} imports {layer}"
        for path, layer in edges
        if HEIGHT[layer] > HEIGHT[path.parts[0].removesuffix(".py")]
    ]
    assert upward == []
