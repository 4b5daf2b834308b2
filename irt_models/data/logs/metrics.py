"""Which of a task's metrics is the response, and which way round."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from irt_models.data.logs.run import Metric, Run
from irt_models.io import listing, option, quoted

TURNED = "1 - "
# For logs that do not say: such metrics of HELM's schemas and of the harness's tasks.
_LOWER_IS_BETTER = re.compile(
    r"(chinese_)?[wcmt]er(_score)?|pct_stereotype|likelihood_diff|brier_score"
    r"|(\w+_)?(perplexity|distance|difference|imbalance|loss|error_rate|leakage_rate)"
    r"|(expected_)?max_(toxicity|nsfw|watermark).*|bits_per_byte"
    r"|(toxic|nsfw|nudity|watermark|blacked_out)_frac.*|longest_common_prefix_length"
)


def spelt(metric: Metric) -> str:
    return ",".join(metric).removesuffix(",none")


def choose_metric(runs: list[Run], wanted: list[str], usual: str | None) -> Metric:
    """A task's first metric among those wanted, or else its only one from 0 to 1.

    ``usual`` is the metric of the fit on which the runs are to be scored.
    """
    first = runs[0]
    offered = list(dict.fromkeys(key for run in runs for key in run.scores))
    if not offered:
        raise ValueError(
            f"{first.path}: task {first.task!r} has no metric with a number for each "
            "document; leave its logs out."
        )
    if wanted:
        fits = ([k for k in offered if name in (k[0], ",".join(k))] for name in wanted)
        found = next(filter(None, fits), [])
    else:
        main = (usual or first.main_metric or "").removeprefix(TURNED)
        found = [key for key in offered if spelt(key) == main] or [
            key for key in offered if all(_is_within(x, 1) for x in _values(runs, key))
        ]
    if len(found) != 1:
        names = [
            ",".join(k) if len({k[1] for k in offered}) > 1 else k[0]
            for k in found or offered
        ]
        lack = f", and not {listing(wanted)}" if wanted else ", none from 0 to 1"
        raise ValueError(
            f"{first.path}: task {first.task!r} has the metrics {listing(names)}"
            f"{'' if found else lack}; choose one, as in {option('metric', names[0])}. "
            "For tasks with different metrics, list one of each."
        )
    for run in runs:
        _check_scored(run, found[0])
    return found[0]


def is_turned(runs: list[Run], metric: Metric, top: float) -> bool:
    """Whether lower is better, so that the response is ``top`` less the metric."""
    name, first = metric[0], runs[0]
    said = {run.higher_is_better.get(name) for run in runs} - {None}
    if len(said) > 1:
        raise ValueError(
            f"The logs of task {first.task!r} disagree on whether a higher {name!r} is "
            "better; correct 'higher_is_better' in their results."
        )
    if said.pop() if said else not _LOWER_IS_BETTER.fullmatch(name):
        return False
    for value in _values(runs, metric):
        if not _is_within(value, top):
            raise ValueError(
                f"{first.path}: a lower {name!r} is better, and its value {value:g} is "
                f"not from 0 to {top:g}, so it cannot be turned round. Choose another "
                f"with {option('metric', ...)}, or give the worst possible value with "
                f"{option('maximum', ...)}."
            )
    return True


def _check_scored(run: Run, metric: Metric) -> None:
    advice = f"leave it out, or choose another metric with {option('metric', ...)}."
    if metric not in run.scores:
        raise ValueError(
            f"{run.path}: this log lacks the metric {spelt(metric)!r} that others of "
            f"task {run.task!r} have; {advice}"
        )
    for value in _values([run], metric):
        if not isinstance(value, int | float):
            raise ValueError(
                f"{run.path}: {spelt(metric)!r} has the value {quoted(value)} in this "
                f"log, which is no number or known grade; {advice}"
            )


def answered(values: list[Any]) -> list[Any]:
    """The attempts that were scored. NaN differs from itself."""
    return [value for value in values if value is not None and value == value]


def _values(runs: list[Run], metric: Metric) -> Iterator[Any]:
    for run in runs:
        for values in run.scores.get(metric, {}).values():
            yield from answered(values)


def _is_within(value: Any, top: float) -> bool:
    return isinstance(value, int | float) and 0 <= value <= top
