"""The trials of the study of scores in points. Each makes one fit and reuses it."""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

import irt_models
from benchmarks.runner import Row
from diagnostics import predict_scores
from irt_models.exceptions import DataWarning, unspoken

FILES = {
    "SWE-bench Verified": "responses/swebench_verified.csv",
    "ARC-Easy": "responses/arc_easy.csv",
    "LLMJudge": "votes/llmjudge.csv.gz",
    "SST-2": "votes/glue_sst2.csv.gz",
    "MMLU-Pro": "votes/mmlu_pro.csv.gz",
    "MNLI": "responses/mnli.csv.gz",
    "Terminal-Bench": "responses/terminalbench.jsonlines",
    "SWE-bench Pro": "responses/swebench_pro.csv",
    "SAT12": "responses/sat12.csv",
}
#: The method and its constants were chosen on these, before the others were run.
DEVELOPMENT = tuple(FILES)[:4]
N_FOLDS, ABLEST = 5, "ablest third"
STEPS = (5, 10, 15, 20, 30, 40, 50)  # the items asked after each batch
_N_MNLI_ITEMS, _N_RANDOM_SETS = 2000, 20
_PENALTIES = np.logspace(-1, 4, 16)


def load(name: str, folder: str | None) -> pd.DataFrame:
    """Right and wrong, shaped (respondent, item). No answer is a wrong one."""
    if folder is None:
        return irt_models.simulate("2pno", 20, 40, seed=0).responses.to_pandas()
    path = Path(folder, FILES[name])
    if path.parent.name == "votes":
        votes = pd.read_csv(path, index_col=0).drop(columns="category", errors="ignore")
        truth = votes.pop("truth")
        return votes.eq(truth, axis=0).T.astype(float)
    responses = irt_models.read_responses(path).to_pandas()
    if name == "MNLI":  # to save time
        return responses.sample(_N_MNLI_ITEMS, axis=1, random_state=0)
    return responses


def models_of(responses: pd.DataFrame) -> pd.Index:
    """Checkpoints of one model are near copies, so they are held out together."""
    return responses.index.astype(str).str.replace(
        r"_(1|10|25|50|best)$", "", regex=True
    )


def divide(responses: pd.DataFrame, split: int | str) -> list[pd.DataFrame]:
    """The respondents to fit, and the newcomers."""
    if split == ABLEST:
        order = np.argsort(responses.mean(axis=1).to_numpy(), kind="stable")
        halves = np.split(order, [2 * len(order) // 3])
    else:
        folds = GroupKFold(N_FOLDS, shuffle=True, random_state=1)
        halves = list(folds.split(responses, groups=models_of(responses)))[split]
    return [responses.iloc[rows] for rows in halves]


def _fit(responses: pd.DataFrame) -> xr.DataTree:
    with unspoken(DataWarning):  # an unanswered item is part of a design
        return irt_models.fit(
            responses, converge_on=["ability"], seed=0, n_jobs=1, progress=False
        )


def held_out(data: str, folder: str | None, split: int | str, most: int) -> list[Row]:
    """Predict the newcomers' full scores from 20 and 50 items, in each way."""
    seen, held = divide(load(data, folder), split)
    result, rng = _fit(seen), np.random.default_rng(0)
    steps = [n for n in STEPS if n <= most and n < held.shape[1]]
    sizes = [n for n in steps if n in (20, 50)]
    tables: dict[tuple[str, int], pd.DataFrame] = {}

    @cache  # many begin alike
    def ask(answers: tuple, k: int) -> np.ndarray:
        chosen = irt_models.next_items(result, dict(answers), k)
        return held.columns.get_indexer(chosen)

    asked = np.zeros(held.shape, bool)
    for n, k in zip(steps, np.diff(steps, prepend=0), strict=True):
        for own, (_, answers) in zip(asked, held.iterrows(), strict=True):
            own[ask(tuple(answers[own].items()), k)] = True
        if n in sizes:
            tables["adaptive", n] = predict_scores(result, held.where(asked))
    order = rng.random(held.shape).argsort(axis=1)
    for n in sizes:
        tables["random items", n] = predict_scores(result, held.where(order < n))

    full, rows = held.mean(axis=1).to_numpy(), []
    for (name, n), table in tables.items():
        rows += [
            {
                "method": name,
                "n": n,
                "error": 100 * abs(row.score - truth),
                "bias": 100 * (row.score - truth),
                "covered": row.lower - 1e-9 <= truth <= row.upper + 1e-9,
                "width": 100 * (row.upper - row.lower),
                "flag": row.flag,
                "converged": result.attrs["convergence"] == "passed",
            }
            for row, truth in zip(table.itertuples(), full, strict=True)
        ]
    for n in sizes:
        for name, errors in baselines(seen, held, n, rng).items():
            rows += [{"method": name, "n": n, "error": 100 * x} for x in errors]
    return rows


def baselines(
    seen: pd.DataFrame, held: pd.DataFrame, n: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each newcomer's absolute error, averaged over sets of n random items."""
    known, new = seen.to_numpy(), held.to_numpy()
    folds = list(GroupKFold(5).split(known, groups=models_of(seen)))
    predictions: dict[str, list[np.ndarray]] = {
        "mean": [],
        "ridge": [],
        "ridge+mean": [],
    }
    for repeat in range(10 * _N_RANDOM_SETS):
        items = rng.choice(known.shape[1], n, replace=False)
        predictions["mean"].append(new[:, items].mean(axis=1))
        # A large multiple of the items' mean is a feature that is hardly penalised.
        for name, scale in [("ridge", 0), ("ridge+mean", 1e3)] * (
            repeat < _N_RANDOM_SETS
        ):
            train, test = (
                np.c_[x[:, items], scale * x[:, items].mean(axis=1)]
                for x in (known, new)
            )
            predictions[name].append(
                tuned_ridge(train, known.mean(axis=1), test, folds)
            )
    full = new.mean(axis=1)
    return {k: abs(np.array(x) - full).mean(axis=0) for k, x in predictions.items()}


def tuned_ridge(
    train: np.ndarray, target: np.ndarray, test: np.ndarray, folds: list
) -> np.ndarray:
    """Predictions, with the penalty that does best across the folds of ``train``."""
    ridge = Ridge(_PENALTIES, solver="svd")  # one target for each penalty
    targets = np.repeat(target[:, None], len(_PENALTIES), axis=1)
    loss = sum(
        ((ridge.fit(train[a], targets[a]).predict(train[b]) - targets[b]) ** 2).sum(0)
        for a, b in folds
    )
    return ridge.fit(train, targets).predict(test)[:, np.argmin(loss)].clip(0, 1)


def unequal_tests(data: str, folder: str | None, repetition: int) -> list[Row]:
    """Each takes a fifth of the items, from the easiest or the hardest three fifths."""
    responses, rng = load(data, folder), np.random.default_rng(repetition)
    n, m = responses.shape
    by_ease = np.argsort(responses.mean().to_numpy(), kind="stable")
    asked = np.zeros((n, m), bool)
    for own, step in zip(asked, rng.choice([1, -1], n), strict=True):
        own[rng.choice(by_ease[::step][: 3 * m // 5], m // 5, replace=False)] = True
    taken, full = responses.where(asked), responses.mean(axis=1)
    table = predict_scores(_fit(taken)).set_axis(responses.index)
    scores = {
        "raw score": taken.mean(axis=1),
        "mean of centred items": (taken - taken.mean()).mean(axis=1)
        + taken.mean().mean(),
        "predict_scores": table["score"],
    }
    covered = {"predict_scores": full.between(table["lower"], table["upper"]).mean()}
    return [
        {
            "method": name,
            "Spearman": spearmanr(full, score).statistic,
            "error": 100 * (score - full).abs().mean(),
            "covered": covered.get(name, np.nan),
        }
        for name, score in scores.items()
    ]


def timing(data: str, folder: str | None, copies: int) -> list[Row]:
    """One call of next_items, with the items repeated so many times."""
    responses = load(data, folder)
    responses = pd.concat([responses] * copies, axis=1, ignore_index=True)
    result, answers = _fit(responses[1:]), responses.iloc[0]
    asked, rows = irt_models.next_items(result, None, 100), []
    for n, k in ((0, 1), (50, 1), (100, 1), (50, 10)):
        seconds = []
        for _ in range(15):
            start = time.process_time()
            irt_models.next_items(result, answers[asked[:n]], k)
            seconds.append(time.process_time() - start)
        call = f"{n} answers, k={k}"
        rows.append(
            {"items": len(answers), "call": call, "ms": 1e3 * np.median(seconds)}
        )
    return rows
