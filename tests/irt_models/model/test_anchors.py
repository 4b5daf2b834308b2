"""Tables of known items, and the models that hold them fixed."""

import numpy as np
import pandas as pd
import pytest

from irt_models.model.anchors import read_anchors
from irt_models.model.variants import get_variant

NAMES = pd.Index(["a", "b", "c"])
TABLE = pd.DataFrame({"discrimination": [2.0, -1], "difficulty": [1.0, 3]}, ["a", "b"])
RATED = TABLE.assign(threshold_1=[-1, 0.5], threshold_2=[2, np.nan])


def read(table, variant="2pl"):
    return read_anchors(table, get_variant(variant), NAMES)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_file_is_read_as_its_frame(tmp_path, suffix):
    table = RATED.rename_axis("item").assign(flag="").reset_index()
    write = getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")
    write(tmp_path / f"items.{suffix}", index=False)
    for given in (table, tmp_path / f"items.{suffix}"):
        anchors = read(given, "graded")
        assert anchors.items.tolist() == ["a", "b"]
        np.testing.assert_array_equal(anchors.values["difficulty"], [0.5, 0.5])
        np.testing.assert_array_equal(
            anchors.values["threshold"], [[-1, 2], [0.5, np.nan]]
        )


def test_a_location_serves_for_a_difficulty_and_an_empty_row_is_no_anchor():
    table = TABLE.rename(columns={"difficulty": "location"}).reindex(NAMES)
    assert read(table).values["difficulty"].tolist() == [2, -3]


@pytest.mark.parametrize(
    "table, variant, message",
    [
        (TABLE, "3pl", "needs the column 'guessing'"),
        (TABLE, "graded", "needs the column 'threshold_1'"),
        (TABLE, "1pl", "discrimination of item 'a' is 2.0"),
        (RATED, "2pl", "threshold_1 of item 'a'"),
        (TABLE.assign(difficulty=[1, np.nan]), "2pl", "item 'b' is nan.*or none"),
        (TABLE.assign(difficulty=[1, "hard"]), "2pl", "item 'b' is 'hard'"),
        (TABLE.assign(discrimination=[0, 1]), "2pl", "item 'a' is 0"),
        (TABLE.assign(guessing=[0, 25]), "3pl", "item 'b' is 25"),
        (TABLE.assign(subset=[1, 2]), "2pl", "several subsets"),
        (TABLE * np.nan, "2pl", "no item's parameters"),
        (RATED.assign(threshold_1=np.nan), "graded", "threshold_1 of item 'a' is nan"),
    ],
)
def test_a_faulty_table_is_refused(table, variant, message):
    with pytest.raises(ValueError, match=message):
        read(table, variant)
