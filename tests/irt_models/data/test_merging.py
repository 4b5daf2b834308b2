"""Several files as one table."""

import pytest

from irt_models import read_cells

pytestmark = pytest.mark.filterwarnings("error")

EXPECTED = {"ann": {"1": 1, "2": 0}, "bob": {"1": 0, "2": 1}}


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder


def answers(cells):
    return cells.to_matrix().to_pandas().to_dict("index")


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.csv": "model,task,correct\nann,1,1\nann,2,0\n",
            "b.tsv": "Correct\tTask\tModel\n0\t1.0\tbob\n1\t2.0\tbob\n",
        },
        {
            "a.csv": "llm,task,correct\nann,1,1\nann,2,0\n",
            "b.csv": "llm,task,correct\nbob,1,0\nbob,2,1\n",
        },
        {"a.csv": "id,1,2\nann,1,0\n", "b.csv": "id,2.0,1.0\nbob,1,0\n"},
        {"a.csv": "id,1,2\nann,1,0\n", "b.csv": "id;2,0;1,0\nbob;1;0\n"},
        {"a.csv": "id,1\nann,1\nbob,0\n", "b.csv": "id,2\nbob,1\nann,0\n"},
        {
            "a.csv": "id,1,2\nann,1,0\n",
            "b.jsonl": '{"subject_id": "bob", "responses": {"1": 0, "2": 1}}',
        },
        {"ann.csv": "task,correct\n1,1\n2,0\n", "bob.csv": "task,correct\n2,1\n1,0\n"},
        {
            "ann/out.csv": "task,correct,seconds\n1,1,8\n2,0,9\n",
            "bob/out.csv": "task,correct,seconds\n2,1,3\n1,0,4\n",
        },
        {
            "1.csv": "student,score\nann,1\nbob,0\n",
            "2.csv": "student,score\nann,0\nbob,1\n",
        },
    ],
)
def test_files_and_folders_make_one_table(folder, files):
    path = folder({**files, "README.md": "Notes", ".hidden.csv": "", "~$a.xlsx": ""})
    assert answers(read_cells(path_or_paths=path)) == EXPECTED
    assert answers(read_cells([path / name for name in [*files, *files]])) == EXPECTED


def test_a_file_for_each_respondent_takes_the_score_and_not_the_option(folder):
    files = {
        "ann.csv": "item,response,correct\n1,0,1\n2,0,0\n",
        "bob.csv": "item,response,correct\n1,1,0\n2,1,1\n",
    }
    with pytest.raises(ValueError, match="response='correct'"):
        read_cells(folder(files))
    assert answers(read_cells(folder(files), response="correct")) == EXPECTED


def test_a_column_called_id_may_name_either_side(folder):
    files = {"ann.csv": "id,correct\n1,1\n2,0\n", "bob.csv": "id,correct\n1,0\n2,1\n"}
    with pytest.raises(ValueError, match=r"item='id'.*respondent='id'"):
        read_cells(path := folder(files))
    assert answers(read_cells(path, item="id")) == EXPECTED
    assert read_cells(path, respondent="id").items.tolist() == ["ann", "bob"]


def test_data_are_constant_across_all_the_files(folder):
    head = "model,task,correct,size,topic"
    path = folder(
        {
            "a.csv": f"{head}\nann,1,1,7,x\nann,2,0,7,y\n",
            "b.csv": f"{head}\nbob,1,0,70,x\nbob,2,1,70,y\n",
            "c.csv": f"{head},note\ncy,1,0,3,x,\n",
            "items.csv": "task,lines\n2,20\n1,10\n",
        }
    )
    cells = read_cells(path, item_data=path / "items.csv")
    assert cells.respondent_data["size"].tolist() == [7, 70, 3]
    assert "size" not in cells.item_data
    assert cells.item_data[["topic", "lines"]].values.tolist() == [["x", 10], ["y", 20]]


def test_an_id_that_lost_its_zeros_is_named(folder):
    path = folder({"a.csv": "id,p\n007,1\n", "b.csv": "id,q\n7,0\n"})
    with pytest.raises(ValueError, match=r"'007' and '7'.*keep='id'"):
        read_cells(path)
    assert read_cells(path, keep="id").shape == (2, 2)


def test_files_that_repeat_cells_are_trials(folder):
    path = folder({"a.csv": "id,p,q\nann,1,0\n", "b.csv": "id,q,p\nann,1,1\nbob,0,0\n"})
    with pytest.raises(ValueError, match=r"a\.csv and '1' in .*b\.csv.*trials='rows'"):
        read_cells(path)
    cells = read_cells(path, trials="rows")
    assert cells.response.tolist() == [2, 1, 0, 0]
    assert cells.trials.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "holds no CSV"),
        (
            {"a.csv": "p,q\n1,0\n", "b.csv": "p,q\n0,0\n"},
            r"a\.csv: its rows have no names",
        ),
        (
            {"a.csv": "id,item,resp\nx,p,1\n", "b.csv": "id,item,resp\ny,p,oops\n"},
            r"'oops' in row 2 of .*b\.csv",
        ),
    ],
)
def test_an_error_names_the_file(folder, files, message):
    with pytest.raises(ValueError, match=message):
        read_cells(folder(files))
