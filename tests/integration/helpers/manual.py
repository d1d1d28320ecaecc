"""The code blocks of the manual, which tests run as printed."""

import re

from harness import ROOT

EXAMPLES = "../client-lib/examples/README.md"


def doc_blocks(page, heading, language):
    """The code blocks under one heading of the manual."""
    section = re.split(r"\n##+ ", (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1])[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def python_recipe(heading):
    (block,) = doc_blocks("python.md", heading, "python")
    return block


def filled_in(block, **numbers):
    """A recipe of the manual, with the numbers that its reader must choose for each host."""
    for name, number in numbers.items():
        block = re.sub(rf"\$\{{{name}:\?[^}}]*\}}|\b{name}\b", str(number), block)
    return block


def recovery_steps(heading):
    return [filled_in(block, NODE_NUMBER=41) for block in doc_blocks("troubleshooting.md", heading, "sh")]
