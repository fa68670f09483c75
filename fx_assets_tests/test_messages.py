"""A message that Dagster's UI can show must name the way there too, as those of `remedies` do."""

import ast
import re
from pathlib import Path

import fx_assets

SOURCE = Path(fx_assets.__file__).parent
# No run, check or sensor shows the messages of these.
TERMINAL_ONLY = (
    "alerts/notify.py",
    "books/close_export.py",
    "books/export",
    "books/lookups.py",
    "books/named_export.py",
    "cli/",
    "defs/commands/",
    "portfolio/",
    "remedies.py",
    "sheets/",
)
COMMAND = re.compile(r"fx-assets (sync|accept|no-fixing|close|model|import-rates)|(^| )--[a-z]")


def test_no_other_text_names_a_command_or_an_option():
    found = [
        f"{name}: {node.value}"
        for path in SOURCE.rglob("*.py")
        if not (name := path.relative_to(SOURCE).as_posix()).startswith(TERMINAL_ONLY)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and COMMAND.search(str(node.value))
    ]
    assert found == []
