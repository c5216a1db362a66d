"""Run every code block in the documentation, and check its links and generated pages."""

import functools
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import hrljax
from scripts import generate_api_reference

ROOT = Path(__file__).parent.parent
MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL_PAGES, *sorted(ROOT.glob("experiments/results/*.md"))]
# Flags appended to each documented command, to keep it short.
EXTRA_FLAGS = {
    "train": ["--seeds", 2, "--steps", 2000, "--workers", 1],
    "tune": ["--seeds", 2, "--steps", 2000, "--workers", 1, "--fresh-seeds", 2],
    "inspect": ["--steps", 200],
    "watch": ["--steps", 3],
    "optimum": ["--beam", 200, "--horizon", 1500],
}


def read_code_blocks(page, language=r"\w*"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for name, code in blocks if re.fullmatch(language, name)]


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@parametrize_pages(PAGES)
def test_code_blocks_have_a_tested_language(page):
    assert read_code_blocks(page) == read_code_blocks(page, "python|sh|toml|text")


@parametrize_pages([page for page in PAGES if read_code_blocks(page, "python")])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"steps": 2000} if page == ROOT / "README.md" else {}  # it asserts no result
    monkeypatch.setattr(hrljax, "train", functools.partial(hrljax.train, workers=1, **options))
    Path("page.py").write_text("\n".join(read_code_blocks(page, "python")), "utf-8")
    runpy.run_path("page.py", run_name="__main__")


@parametrize_pages([page for page in PAGES if read_code_blocks(page, "sh|toml")])
def test_commands_and_config_files_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    # A page's first two Python blocks define what its commands import from `mine`.
    Path("mine.py").write_text("\n".join(read_code_blocks(page, "python")[:2]), "utf-8")
    lines = "".join(read_code_blocks(page, "sh")).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    for index, config in enumerate(read_code_blocks(page, "toml")):
        Path(f"{index}.toml").write_text(config, "utf-8")
        commands.append(["hrljax", "train", "--config", f"{index}.toml"])
    for program, *arguments in commands:
        if program == "make":  # these install packages or run this suite, so only resolve them
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        else:
            assert program == "hrljax"
            status, _, stderr = cli(*arguments, *EXTRA_FLAGS.get(arguments[0], []))
            assert status == 0, (arguments, stderr)
    sys.modules.pop("mine", None)


@parametrize_pages(PAGES)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in read_anchors(target), (path, anchor)


def test_api_reference_is_current():
    committed = generate_api_reference.OUTPUT_PATH.read_text("utf-8")
    assert committed == generate_api_reference.generate_reference(), "Run `make api`."


def test_manual_is_under_word_limit():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL_PAGES) < 20_000


def test_makefile_reports_missing_python(tmp_path):
    command = ["make", "demo", "PYTHON=missing-python", f"VENV={tmp_path}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode != 0
    assert "missing-python was not found. Install Python 3.14" in result.stderr
