"""The snippets of docs/python.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs/python.md"


def test_the_snippets_run(offhand_device):
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), names)
    names["test_clear"](offhand_device)
