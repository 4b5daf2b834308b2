"""The data sets of the benchmarks: CSV files, bundled sets and synthetic ones."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TARGET = "target"
BOARD_CELLS = 4
SECTORS = 8


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features (sample, feature) as they were read, and labels (sample,)."""

    name: str
    X: pd.DataFrame
    y: np.ndarray

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the contents, so that saved trials of other data are not used."""
        text = self.X.to_csv(index=False, lineterminator="\n") + repr(self.y.tolist())
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def split(
        self, repetition: int, test_share: float = 0.3
    ) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray, np.ndarray]:
        """Return X_train, X_test, y_train, y_test.

        The split is not stratified, since some sets have a class of one row.
        """
        return train_test_split(
            self.X, self.y, test_size=test_share, random_state=repetition
        )


def checkerboard(n_samples: int = 600, seed: int = 0) -> Dataset:
    """Points uniform on the unit square, coloured as a 4 by 4 checkerboard."""
    points = np.random.default_rng(seed).random((n_samples, 2))
    colour = np.floor(points * BOARD_CELLS).sum(axis=1).astype(int) % 2
    return Dataset("checkerboard", pd.DataFrame(points, columns=["x1", "x2"]), colour)


def border_distance(points: np.ndarray) -> np.ndarray:
    """Return the distance from points (sample, 2) to the other colour, in cells."""
    borders = np.arange(1, BOARD_CELLS)
    return np.abs(points[..., None] * BOARD_CELLS - borders).min(axis=(1, 2))


def multiangle(n_samples: int = 600, seed: int = 0) -> Dataset:
    """Points uniform on [-1, 1]^2, in eight sectors of alternating class.

    The sectors are turned by half their width, so no border is parallel to an axis.
    """
    points = np.random.default_rng(seed).uniform(-1, 1, (n_samples, 2))
    turns = np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi)
    colour = np.floor(turns * SECTORS + 0.5).astype(int) % 2
    return Dataset("multiangle", pd.DataFrame(points, columns=["x1", "x2"]), colour)


def synthetic_datasets() -> dict[str, Dataset]:
    return {dataset.name: dataset for dataset in (checkerboard(), multiangle())}


def load_datasets(
    folder: Path | None = None, names: Iterable[str] | None = None
) -> dict[str, Dataset]:
    """Read the CSV files of a folder, or else make the built-in sets.

    A file has a header, and its labels in the column ``target`` or else the last one.
    ``names`` picks some of the sets; the synthetic ones can always be named.
    """
    if folder is None:
        found = {name: _bundled(name) for name in ("iris", "wine", "breast_cancer")}
        found |= synthetic_datasets()
    else:
        if (folder / "classification").is_dir():
            folder = folder / "classification"
        found = {path.stem: _read(path) for path in sorted(folder.glob("*.csv"))}
        if not found:
            raise ValueError(f"{folder} holds no CSV file; pass a folder of data sets.")
    if names is None:
        return found
    names, known = list(names), synthetic_datasets() | found
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"Unknown data set {unknown[0]!r}; choose from {list(known)}.")
    return {name: known[name] for name in names}


def encode(train: pd.DataFrame, *others: pd.DataFrame) -> list[np.ndarray]:
    """Fill and standardise numbers and one-hot encode text, learning from ``train``."""
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    encoder = ColumnTransformer(
        [("numbers", numbers, make_column_selector(dtype_include="number"))],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(train)
    return [encoder.transform(table) for table in (train, *others)]


def _bundled(name: str) -> Dataset:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    return Dataset(name, X, y.to_numpy())


def _read(path: Path) -> Dataset:
    try:
        table = pd.read_csv(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a CSV table ({error}); move it.") from error
    labels = table.pop(TARGET if TARGET in table else table.columns[-1])
    if table.empty or labels.isna().any() or labels.nunique() < 2:
        raise ValueError(
            f"{path} needs a feature column, and a label in every row of column "
            f"{labels.name!r} with at least two classes; mend the file or move it."
        )
    return Dataset(path.stem, table, labels.to_numpy())
