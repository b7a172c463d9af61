import json
from pathlib import Path

import pytest

from scsplice.cli._output import MANIFEST, staged


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")}


def write(out, text, inputs=(), failure=None):
    with staged(out, inputs, {}) as folder:
        (folder / "tables").mkdir()
        for name in ("report.html", "tables/cells.tsv", f"tables/{text}.tsv"):
            (folder / name).write_text(text)
        if failure:
            raise failure


def test_a_new_result_keeps_the_earlier_one_and_the_users_files(tmp_path):
    out = tmp_path / "a" / "out"
    write(out, "first")
    (out / "tables" / "notes.txt").write_text("mine")
    write(out, "second")
    files = {name: text for name, text in contents(out).items() if text and MANIFEST not in name}
    assert files == {
        **dict.fromkeys(["report.html", "tables/cells.tsv", "tables/second.tsv"], "second"),
        **{f"earlier/1/{name}": "first" for name in ("report.html", "tables/cells.tsv", "tables/first.tsv")},
        "tables/notes.txt": "mine",
    }
    write(out, "third")
    assert (out / "earlier" / "2" / "report.html").read_text() == "second"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("out", ["earlier_result", "new/folder"])
def test_a_failure_leaves_nothing(tmp_path, failure, out):
    write(tmp_path / "earlier_result", "first")
    before = contents(tmp_path)
    with pytest.raises(failure):
        write(tmp_path / out, "second", failure=failure)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failing_move", range(8))
def test_a_failure_while_moving_files_puts_them_back(tmp_path, monkeypatch, failing_move):
    write(tmp_path, "first")
    before, rename, moves = contents(tmp_path), Path.rename, iter(range(100))

    def unreliable(source, target):
        if next(moves) == failing_move:
            raise OSError("disk trouble")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises(OSError, match="disk trouble"):
        write(tmp_path, "second")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["report.html", "tables/cells.tsv", MANIFEST])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises((FileExistsError, ValueError), match="another --out"):
        write(tmp_path, "first")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["tables/cells.tsv", "tables"])
def test_an_input_from_the_earlier_result_is_not_moved(tmp_path, name):
    write(tmp_path, "first")
    with pytest.raises(ValueError, match="part of the result"):
        write(tmp_path, "second", inputs=[tmp_path / name])


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.txt").write_text("mine")
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"files": ["../mine.txt", str(tmp_path / "mine.txt")]}))
    write(tmp_path / "out", "first")
    assert (tmp_path / "mine.txt").read_text() == "mine"
