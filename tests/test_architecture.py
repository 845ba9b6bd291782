import ast
import re
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "gateway"
#: Each imports only from those before it.
ORDER = [
    "system",
    "patterns",
    "charsets",
    "budget",
    "telemetry",
    "model",
    "detection",
    "repair",
    "guard",
    "stream",
    "framing",
    "protocols",
    "config",
    "texts",
]
WITH_IO = ["net", "server", "aio", "files", "__init__", "cli", "__main__"]
IO_AND_CLOCKS = {
    "asyncio",
    "socket",
    "ssl",
    "select",
    "time",
    "datetime",
    "threading",
    "subprocess",
    "signal",
}
LAYERS = sorted(path.stem for path in PACKAGE.iterdir() if path.name not in ("__pycache__", "py.typed"))


def imports(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".removesuffix(".__version__") for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_the_standard_library_and_the_layers_before_it(layer):
    layers = ORDER + WITH_IO
    files = [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
    names = [(*name.split("."), "__init__") for file in files for name in imports(file)]
    assert {name[1] for name in names if name[0] == "gateway"} <= set(layers[: layers.index(layer) + 1])
    outside = {name[0] for name in names} - {"gateway"}
    assert outside <= sys.stdlib_module_names
    assert layer in ("system", *WITH_IO) or not outside & IO_AND_CLOCKS


def test_no_regex_repeats_a_group_possessively():
    """Before 3.11.5, Python ends such a match in the wrong place. `(?>(?:...)*)` means the same."""
    possessive = re.compile(r"\)(?:[*+?]|\{[0-9,]+\})\+(?!,;=)")
    assert [path.name for path in PACKAGE.rglob("*.py") if possessive.search(path.read_text("utf-8"))] == []
