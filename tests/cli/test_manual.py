"""The manual's `bash` and `python` examples run against the real service, and its links hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import reference
from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "(?:bash|python)")], ids=lambda page: page.name
)
def test_a_pages_examples_work(page, service):
    Path("examples").symlink_to(ROOT / "examples")
    commands = examples(page, "bash").replace("http://127.0.0.1:8000", service.url)
    commands = commands.replace("source .venv/bin/activate", "")
    for command in (
        ["bash", "-euo", "pipefail", "-c", commands],
        [sys.executable, "-c", examples(page, "python")],
    ):
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_reference_page_is_what_the_spec_makes():
    assert (ROOT / "docs/spec.md").read_text(encoding="utf-8") == reference.page() + "\n", "run `make format`"
