"""Every example of the manual runs, a page at a time, in a folder that holds `examples/`.

A literal in the comment after a Python expression is its value, to the decimals shown. The lines of a
`console` block are printed, with any numbers. Only `text` and `json` blocks are not run.
"""

import ast
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from own_data import EXAMPLES, WRITERS

import whatwhere as ww
from whatwhere.cli.app import app, run

ROOT = EXAMPLES.parent
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
# The examples of docs/api come from docstrings, which test_api.py runs.
MANUAL = [
    ROOT / "README.md",
    *sorted(page for page in ROOT.glob("docs/**/*.md") if page.parent.name != "api"),
]
PAGES = [page for page in MANUAL if "```" in page.read_text("utf-8")]
#: A page that has this text needs these modules.
NEEDS = {
    "torch": "torch",
    "clip.mp4": "av",
    "cv2": "cv2",
    "catalog.cluster": "distributed",
    "import supervision": "supervision",
}
CASCADES = "/usr/share/opencv4"
#: What would download, connect or listen is parsed, and not run.
OUTSIDE = re.compile(r"pretrained|tcp://|localhost|whatwhere (serve|label)")
OTHER_PROGRAMS = {"curl", "dask", "export", "flock", "pip", "pytest", "python", "python3"}


class Reader:
    """One who follows a page in the current folder."""

    def __init__(self, page, capsys):
        self.page, self.capsys, self.names = page, capsys, {"__name__": "__main__"}

    def follow(self):
        text = self.page.read_text("utf-8")
        blocks = list(BLOCK.finditer(text))
        assert 2 * len(blocks) == text.count("```")
        for block in blocks:
            language, code = block.groups()
            if language == "python":
                self.python("\n" * text.count("\n", 0, block.start(2)) + code)  # for the page's line numbers
            elif language == "console":
                self.console(code)
            elif language not in ("text", "json"):
                assert language in ("sh", "")
                for line in code.replace("\\\n", "").splitlines():
                    self.shell(line)

    def python(self, code):
        for statement in ast.parse(code).body:
            is_expression, source = isinstance(statement, ast.Expr), ast.unparse(statement)
            if OUTSIDE.search(source):
                continue
            lay_out(source)
            if is_expression:
                value = eval(compile(ast.Expression(statement.value), self.page, "eval"), self.names)
                rest = code.splitlines()[statement.end_lineno - 1].encode()[statement.end_col_offset :]
                for stated in literal_in(rest.decode().strip(" #")):
                    assert agrees(value, stated), f"{source} is {value!r}"
            else:
                exec(compile(ast.Module([statement], []), self.page, "exec"), self.names)

    def shell(self, line):
        for command in line.split(" && "):
            words = shlex.split(re.sub(r"^(\w+=\S+ )+| > \S+", "", command), comments=True)
            if words and Path(words[0]).name != "whatwhere":
                assert Path(words[0]).name in OTHER_PROGRAMS, command
            elif words and OUTSIDE.search(command):
                parse(words[1:])
            elif words:
                lay_out(shlex.join(words))
                assert run(words[1:]) == 0, f"{command}\n{self.capsys.readouterr().err}"

    def console(self, code):
        for session in re.split(r"^\$ ", code, flags=re.M)[1:]:
            command, *stated = session.splitlines()
            self.capsys.readouterr()
            self.shell(command)
            printed = outline("".join(self.capsys.readouterr()))
            for line in stated:
                assert outline(line.replace("...", "")) in printed


def lay_out(code):
    """Write the reader's own data that `code` names, unless `code` makes it."""
    read = re.sub(r"(-o |add |save\(.|Catalog\(.)[\w-]+\.(ww|model)", "", code)
    for name in re.findall(r"[\w./-]+", read):
        if name in WRITERS and not Path(name).exists():
            WRITERS[name](Path(name))


def parse(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("whatwhere", words)


def literal_in(comment):
    try:
        return [ast.literal_eval(comment)]
    except (SyntaxError, ValueError):
        return []


def agrees(value, stated):
    if isinstance(stated, list | tuple):
        return len(value) == len(stated) and all(map(agrees, value, stated))
    if isinstance(stated, float):
        return abs(value - stated) <= 0.5 * 10.0 ** -len(repr(stated).partition(".")[2])
    return bool(np.all(value == stated))


def outline(text):
    return " ".join(re.sub(r"\d+", "0", text).split())


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Follows a page, and gives the names that its Python defined."""

    def follow(page):
        code = "".join(code for _, code in BLOCK.findall(page.read_text("utf-8")))
        for sign, module in NEEDS.items():
            if sign in code:
                pytest.importorskip(module)
        if CASCADES in code and not Path(CASCADES).is_dir():
            pytest.skip("needs the package opencv-data")
        reader = Reader(page, capsys)
        reader.follow()
        return reader.names

    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    yield follow
    ww.set_threads(None)


def marked(page):
    needs_torch = any("torch" in code for _, code in BLOCK.findall(page.read_text("utf-8")))
    return pytest.param(page, id=page.stem, marks=[pytest.mark.learned] * needs_torch)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES])
def test_the_examples_run(page, follow):
    follow(page)


def test_our_calls_in_the_table_for_opencv_users_run(follow):
    page = ROOT / "docs/from-opencv.md"
    names = follow(page)
    table = page.read_text("utf-8").split("| whatwhere | Mind |\n")[1].split("\n\n")[0]
    for row in table.splitlines()[1:]:
        calls = re.findall("`(.+?)`", row.split("|")[3])
        assert calls, row
        for call in calls:
            assert eval(call, names) is not None or "set_threads" in call, call


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("python\n1 / 3  # 0.34", "1 / 3 is 0.33"),
        ("python\n[1, 2]  # [1]", "2] is"),
        ("python\n'cat'  # None", "is 'cat'"),
        ("sh\nwhatwhere list absent.ww", "absent.ww"),
        ("sh\nwhatwhere serve shop.ww --loud", "--loud"),
        ("sh\nwatwhere list shop.ww", "watwhere"),
        ("console\n$ whatwhere --version\nwhatwhere the first", "the first"),
        ("bash\nwhatwhere --version", "bash"),
    ],
)
def test_a_wrong_example_fails(block, message, follow, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(Exception, match=message):
        follow(page)
