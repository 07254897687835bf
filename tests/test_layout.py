import ast
from pathlib import Path

import sknlp

ORDER = """base numeric text entities metrics vectors features nn heads ner classify
    pipelines unwrapping persistence distillation io datasets report cli"""


def test_imports_point_only_up_the_list_and_take_no_underscore_members():
    root, order = Path(sknlp.__file__).parent, ORDER.split()
    for path in root.rglob("*.py"):
        package = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if package in order and isinstance(node, ast.ImportFrom) and node.module.startswith("sknlp."):
                assert order.index(node.module.split(".")[1]) <= order.index(package), (path, node.module)
                assert not any(alias.name.startswith("_") for alias in node.names), (path, node.module)
