"""Write api.md from the docstrings: `python docs/build_api.py`. A test keeps it current."""

import ast
import inspect
import itertools
import re
import textwrap
from pathlib import Path

import jaxpls

PAGE = Path(__file__).with_name("api.md")
MODULES = jaxpls, jaxpls.steps, jaxpls.selectors, jaxpls.kernels, jaxpls.plot, jaxpls.sklearn
HOOKED = jaxpls.Method, jaxpls.steps.Step, jaxpls.selectors.Selector
"""Base classes whose hooks are listed once, and not for each subclass."""


def signature(function) -> str:
    """The parameters as they are written in the source, without annotations."""
    arguments = parse(inspect.unwrap(function)).args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return "(" + re.sub(r"^(self|cls)(, )?", "", ast.unparse(arguments)) + ")"


def parse(definition):
    return ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]


def as_markdown(docstring: str | None) -> str:
    text, _, arguments = inspect.cleandoc(docstring or "").partition("\nArgs:\n")
    arguments = re.sub(r"^([*\w]+):", r"- `\1`:", textwrap.dedent(arguments), flags=re.MULTILINE)
    return f"{text.strip()}\n\n{arguments}".strip()


def members(kind: type) -> dict[str, str]:
    """The public fields, properties and methods that the project's own classes define."""
    found = {}
    for base in reversed(kind.__mro__):
        is_engine = base is not kind and base in HOOKED
        if not base.__module__.startswith("jaxpls") or is_engine:
            continue
        for node, following in itertools.pairwise([*parse(base).body, None]):
            if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
                note = following.value.value if isinstance(following, ast.Expr) else ""
                found[node.target.id] = ("", note)
            elif isinstance(node, ast.FunctionDef) and (note := ast.get_docstring(node)):
                member = getattr(base, node.name)
                is_hook = issubclass(kind, HOOKED) and kind not in HOOKED
                if not is_hook:
                    found[node.name] = (signature(member) if callable(member) else "", note)
    return {
        name + call: " ".join(note.split("\n\n")[0].split())
        for name, (call, note) in found.items()
        if note and not name.startswith("_")
    }


def describe(name: str, item) -> str:
    if not inspect.isclass(item):
        return f"### `{name}`\n\n`{name}{signature(item)}`\n\n{as_markdown(item.__doc__)}"
    rows = [f"| `{member}` | {note} |" for member, note in members(item).items()]
    table = "\n".join(["| Member | Meaning |", "|---|---|", *rows]) if rows else ""
    return f"### `{name}`\n\n{as_markdown(ast.get_docstring(parse(item)))}\n\n{table}".strip()


def build() -> str:
    parts = ["# API reference", "Made from the docstrings by `python docs/build_api.py`."]
    for module in MODULES:
        parts += [f"## `{module.__name__}`", as_markdown(module.__doc__)]
        items = {name: getattr(module, name) for name in module.__all__}
        for name in sorted(items, key=lambda name: (inspect.isclass(items[name]), name.lower())):
            if not inspect.ismodule(items[name]):
                parts.append(describe(name, items[name]))
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), "utf-8")
