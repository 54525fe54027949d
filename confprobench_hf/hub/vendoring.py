"""Copying the modules that a script needs into flat files beside it, so that it runs without this package.

`evaluate` fetches only files that sit beside a script and that the script itself imports.
"""

from __future__ import annotations

import ast
import sys
from dataclasses import dataclass, field
from pathlib import Path

from confprobench_hf.hub.metrics import PACKAGE

_ROOT = "confprobench_hf"


@dataclass
class Vendored:
    script: str = ""
    modules: dict[str, str] = field(default_factory=dict)
    """The source of each module, by its flat name."""
    libraries: set[str] = field(default_factory=set)
    """What else they import, apart from the standard library."""


def vendor(script: str, *, relative: bool) -> Vendored:
    """Rewrite a script and all it reaches. `relative` suits `evaluate`, which loads them as one package."""
    result = Vendored()
    dot = "." if relative else ""

    def flat(module: str) -> str:
        name = module.replace(".", "__")
        if name not in result.modules:
            result.modules[name] = ""  # Marks it as seen, in case of a cycle.
            result.modules[name] = rewrite(_file(module).read_text(encoding="utf-8"))
        return name

    def statement(module: str, alias: ast.alias) -> str:
        bound = alias.asname or alias.name
        if _file(f"{module}.{alias.name}").is_file():
            return f"{'from . ' if relative else ''}import {flat(f'{module}.{alias.name}')} as {bound}"
        return f"from {dot}{flat(module)} import {ast.unparse(alias)}"

    def rewrite(source: str) -> str:
        lines = source.splitlines(keepends=True)
        imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in sorted(imports, key=lambda node: -node.lineno):
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            roots = {module.partition(".")[0] for module in modules}
            if isinstance(node, ast.ImportFrom) and roots == {_ROOT}:
                indent = " " * node.col_offset
                lines[node.lineno - 1 : node.end_lineno] = [
                    f"{indent}{statement(modules[0], alias)}\n" for alias in node.names
                ]
            else:
                result.libraries |= roots - sys.stdlib_module_names
        return "".join(lines)

    result.script = rewrite(script)
    if relative:
        listed = "".join(f"from .{name} import __name__ as _\n" for name in sorted(result.modules))
        result.script += f"\n\n# evaluate downloads only the files that this script names.\n{listed}"
    return result


def _file(module: str) -> Path:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
