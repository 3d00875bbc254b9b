"""A fault of Arrow before version 24, which Airflow's constraints can hold."""

import ast
from pathlib import Path

import pyarrow as pa

import tieout
from tieout.types.cells import matching


def test_sliced_text_keeps_its_end_when_cells_become_null():
    cells = pa.array(["xx", "1.5", "abc", "7"]).slice(1)
    assert matching(cells, r"\d").to_pylist() == ["1.5", None, "7"]


def test_no_call_of_if_else_has_a_plain_none():
    calls = [
        f"{path}:{node.lineno}"
        for path in Path(tieout.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "pc.if_else"
        and "None" in map(ast.unparse, node.args)
    ]
    assert calls == [], "Use tieout.types.cells.null_unless."
