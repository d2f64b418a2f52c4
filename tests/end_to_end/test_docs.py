"""The manual's links lead somewhere, its samples are real, and it names every setting."""

import re

import pytest

from condorwatch.settings.load import _keys
from tests.support.doc_samples import MARKER, PAGES, REWRITE, with_real_output

PAGES_WITH_SAMPLES = [page for page in PAGES if MARKER in page.read_text(encoding="utf-8")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_setting_is_documented():
    manual = "".join(map(prose, PAGES))
    names = {key: key.rpartition(".")[2] for key in _keys()}
    assert [key for key, name in names.items() if not re.search(rf"[`.]{name}\]*`", manual)] == []


@pytest.mark.parametrize("page", PAGES_WITH_SAMPLES, ids=lambda page: page.name)
def test_samples_show_the_real_output(page):
    text = page.read_text(encoding="utf-8")
    assert text == with_real_output(text), f"To update the samples, run: {REWRITE}"


def test_an_outdated_sample_is_rewritten_and_other_blocks_are_left():
    block = "```console\n$ echo new\nold\n```\n"
    rewritten = with_real_output(f"{block}{MARKER}\n{block}")
    assert rewritten == f"{block}{MARKER}\n```console\n$ echo new\nnew\n```\n"


def test_a_marker_without_a_sample_is_an_error():
    with pytest.raises(ValueError, match="console block"):
        with_real_output(f"{MARKER}\n```sh\necho new\n```\n")


def test_a_sample_whose_command_fails_is_an_error():
    with pytest.raises(RuntimeError, match="exited with 2"):
        with_real_output(f"{MARKER}\n```console\n$ condorwatch scan examples/absent\n```\n")
