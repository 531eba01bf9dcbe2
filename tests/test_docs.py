"""Each page's ```bash and ```python blocks run in order, in an empty folder. ```sh marks what cannot."""

import re
import shlex
import subprocess

import pytest

from qsift.files import PROJECT_ROOT

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] in languages]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash", "python")], ids=lambda page: page.name)
def test_the_examples_run(page, qsift):
    names = {"__name__": "__main__"}
    for language, code in blocks(page, "bash", "python"):
        if language == "python":
            exec(code, names)
            continue
        for part in re.split(r"^(qsift .*)$", code.replace("\\\n", " "), flags=re.MULTILINE):
            if part.startswith("qsift "):
                assert qsift(shlex.join(shlex.split(part, comments=True)[1:])).out
            else:
                subprocess.run(["bash", "-e", "-c", part], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_need_more_than_a_test_has_still_compose(page, cli):
    for _, code in blocks(page, "sh"):
        for line in re.findall(
            r"^qsift ((?:train|select|predict|prepare|evaluate) .*)", code.replace("\\\n", " "), re.MULTILINE
        ):
            if "--config" not in line:
                assert cli(shlex.join([*shlex.split(line, comments=True), "--show"])).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
