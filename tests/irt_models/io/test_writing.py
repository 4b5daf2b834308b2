import csv
import signal
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from irt_models.io import atomic as writing
from irt_models.io import atomic_folder, atomic_path, check_output_folder, write_table

RISKY = ["=1+1", "+cmd", "-x", "@SUM(A1)", " =1", "\t=1"]
HARMLESS = ["-9", "-", "a;=1+1", "#N/A", "007"]
TABLE = pd.DataFrame({"=name": RISKY + HARMLESS, "ability": -np.arange(1, 12) / 4})


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_nothing_is_replaced_without_force(write):
    path = write("old")
    with pytest.raises(FileExistsError, match="--force"), atomic_path(path):
        pytest.fail("the check comes first")
    path.chmod(0o600)
    with atomic_path(path, force=True) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert names_in(path.parent) == [path.name]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileExistsError), atomic_path(tmp_path / "a") as temporary:
        temporary.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"
    assert names_in(tmp_path) == ["a"]


def test_a_link_is_written_through(write, tmp_path):
    (tmp_path / "link").symlink_to(write("old"))
    with atomic_path(tmp_path / "link", force=True) as temporary:
        temporary.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "data.csv").read_text() == "new"


@pytest.mark.parametrize("kind", ["path", "folder"])
def test_a_kill_leaves_the_old_content_whole(python, tmp_path, kind):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a").write_text("old")
    code = """
        import os, signal, sys
        from irt_models.io import atomic_folder, atomic_path
        out, kind = sys.argv[1:]
        if kind == "path":
            context, name = atomic_path(out + "/a", force=True), ""
        else:
            context, name = atomic_folder(out, force=True, replaceable=["a"]), "a"
        with context as temporary:
            (temporary / name).write_text("half")
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert python(code, tmp_path / "out", kind).returncode == -signal.SIGKILL
    assert (tmp_path / "out" / "a").read_text() == "old"


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(writing.sys, "platform", platform)
    out = tmp_path / "runs" / "out"
    for name in "ab":
        with atomic_folder(out, force=True, replaceable="ab") as temporary:
            (temporary / name).write_text(name)
    with pytest.raises(KeyError), atomic_folder(out, force=True, replaceable="ab"):
        raise KeyError
    assert (names_in(out), names_in(out.parent)) == (["b"], ["out"])


def test_a_folder_with_other_work_is_never_replaced(write, tmp_path, monkeypatch):
    write("thesis", "thesis.tex")
    with pytest.raises(FileExistsError, match=r"thesis\.tex"):
        check_output_folder(tmp_path, force=True, replaceable=["a"])
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(ValueError, match="current folder"):
        check_output_folder(".")


def test_in_csv_formulas_are_text_and_numbers_are_numbers(tmp_path):
    write_table(TABLE, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=name", "ability"]
    assert [row[0] for row in rows] == [f"'{name}" for name in RISKY] + HARMLESS
    assert [row[1] for row in rows] == TABLE["ability"].tolist()


def test_in_xlsx_formulas_are_text_and_numbers_are_numbers(tmp_path):
    write_table(TABLE, tmp_path / "table.xlsx")
    names, numbers = openpyxl.load_workbook(tmp_path / "table.xlsx").active.columns
    assert [(c.value, c.data_type) for c in names] == [
        (name, "s") for name in ["=name", *RISKY, *HARMLESS]
    ]
    assert [cell.value for cell in numbers[1:]] == TABLE["ability"].tolist()


def test_a_write_past_a_size_limit_fails_in_one_line(python, tmp_path):
    code = """
        import resource, sys
        import numpy as np, pandas as pd
        from irt_cli.errors import explain
        from irt_models.io import write_table
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        # The small workbook fails as a whole, and the large one in its sheet.
        for n, suffix in [(5, "xlsx"), (999, "xlsx"), (999, "csv"), (999, "parquet")]:
            frame = pd.DataFrame({"a": np.sqrt(np.arange(n))})
            try:
                write_table(frame, f"{sys.argv[1]}/a.{suffix}")
            except OSError as error:
                print(explain(error))
    """
    run = python(code, tmp_path, COLUMNS="500")
    assert run.stdout.split() == 4 * ["1"]
    assert ["File too large" in line for line in run.stderr.splitlines()] == 4 * [True]
    assert names_in(tmp_path) == []


def test_the_suffix_chooses_the_format(tmp_path):
    plain = TABLE[len(RISKY) :].set_axis(["name", "ability"], axis=1)
    write_table(plain, tmp_path / "table.TSV.gz")
    assert pd.read_csv(tmp_path / "table.TSV.gz", sep="\t").shape == (5, 2)
    write_table(TABLE, tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), TABLE)
    with pytest.raises(ValueError, match=r"'\.csv'"):
        write_table(TABLE, tmp_path / "table.doc")
