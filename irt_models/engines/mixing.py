"""R-hat, effective sample sizes and MCSE (Vehtari et al. 2021), many at a time.

ArviZ defines these statistics, and the tests hold ours equal to its. It takes one
parameter at a time, which on a large fit costs more than the sampling.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

MIN_DRAWS = 4  # each chain is split, and each half needs a variance
TAILS = (0.05, 0.95)
_BLOCK_VALUES = 96_000  # a block and its temporaries stay in the processor's cache
# Geyer's sequence mostly ends within a few lags. Past the last of these, FFTs pay.
_LAGS = (6, 14, 30, 62)


@functools.cache  # the effect lasts
def keep_freed_memory() -> None:
    """Have the allocator reuse the temporaries of one block for the next.

    glibc hands freed memory back beyond twice the largest array that it has freed
    (mallopt(3), M_MMAP_THRESHOLD), and faulting it in again can triple the time.
    """
    np.empty(2**20)


def blocks(shape: tuple[int, ...]) -> list[slice]:
    """How to cut the parameters of (chain, draw, parameter) for ``statistics``."""
    step = max(_BLOCK_VALUES // max(shape[0] * shape[1], 1), 1)
    return [slice(start, start + step) for start in range(0, shape[2], step)]


def statistics(draws: np.ndarray, *, mcse: bool = False) -> dict[str, np.ndarray]:
    """The statistics of each parameter in a block shaped (chain, draw, parameter).

    They are ``rhat``, ``ess_bulk``, ``ess_tail``, on request the ``mcse`` of the mean,
    and whether some chain is ``stuck``. What the draws cannot give is NaN.
    """
    keep_freed_memory()
    chains = np.array(draws.transpose(2, 0, 1), dtype=float, order="C")
    names = ["rhat", "ess_bulk", "ess_tail", *["mcse"] * mcse]
    found = np.full((len(names), len(chains)), np.nan)
    low, high = chains.min(axis=2), chains.max(axis=2)
    finite = (np.isfinite(low) & np.isfinite(high)).all(axis=1)
    if chains.shape[2] >= MIN_DRAWS and finite.any():
        with np.errstate(all="ignore"):  # 0/0 on stuck chains
            found[:, finite] = _of_finite(
                chains if finite.all() else chains[finite], mcse
            )
    return dict(zip(names, found, strict=True), stuck=(low == high).any(axis=1))


def _of_finite(chains: np.ndarray, mcse: bool) -> list[np.ndarray]:
    """The statistics of (parameter, chain, draw)."""
    size, n_chains, n_draws = chains.shape
    half, whole = n_draws // 2, chains.reshape(size, -1)
    if n_draws % 2:
        chains = np.delete(chains, half, axis=2)
    split = chains.reshape(size, 2 * n_chains, half)
    scores, ordered = _normal_scores(split)
    middle = n_chains * half
    median = (ordered[:, middle - 1] + ordered[:, middle]) / 2
    folded, _ = _normal_scores(abs(split - median[:, None, None]))
    rhat = np.fmax(_rhat(scores), _rhat(folded))
    if n_chains == 1:
        rhat[:] = np.nan

    # The quantiles count the middle draw of an odd chain too. No draw lies between an
    # interpolated quantile and the draw below it.
    ordered = np.sort(whole) if n_draws % 2 else ordered
    bounds = [ordered[:, int(p * (whole.shape[1] - 1)), None, None] for p in TAILS]
    series = [scores, *(split <= bound for bound in bounds), *[split] * mcse]
    bulk, lower, upper, *of_mean = _ess(series)
    errors = [whole.std(axis=1, ddof=1) / np.sqrt(ess) for ess in of_mean]
    return [rhat, bulk, np.minimum(lower, upper), *errors]


@functools.lru_cache(maxsize=2)
def _score_table(n: int) -> np.ndarray:
    """Blom's normal scores of the ranks 1, 1.5, 2, ..., n."""
    return ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))


def _normal_scores(split: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal score of each draw among its parameter's, and those draws sorted."""
    size, n = len(split), split[0].size
    order, ordered = _sort(split.reshape(size, n))
    table = _score_table(n)
    in_order = np.tile(table[::2], size)
    tied = ordered[:, 1:] == ordered[:, :-1]
    if (pairs := np.flatnonzero(tied)).size:
        # Draws k and k + 1 are equal. A run of such pairs shares its mean rank.
        k = pairs + pairs // (n - 1)
        starts = np.flatnonzero(np.diff(k, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(k))
        shared = table[2 * (k[starts] % n) + lengths].repeat(lengths)
        in_order[k] = in_order[k + 1] = shared
    scores = np.empty(size * n)
    scores[order.ravel()] = in_order
    return scores.reshape(split.shape), ordered


def _sort(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat positions that sort each row, and the sorted rows."""
    size, n = values.shape
    # Sorting is several times faster than argsort, so each value carries its position
    # in its last bits. That can misplace values which differ in those bits alone.
    bits = (1 << n.bit_length()) - 1
    order = values.view(np.int64) & ~bits
    order |= np.arange(n)
    order.view(float).sort()
    order &= bits
    order += n * np.arange(size)[:, None]
    ordered = values.take(order)
    for row in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        order[row] = order[row, ordered[row].argsort(kind="stable")]
        ordered[row] = values.take(order[row])
    return order, ordered


def _rhat(split: np.ndarray) -> np.ndarray:
    n, means = split.shape[2], split @ np.ones(split.shape[2]) / split.shape[2]
    centred = (split - means[..., None]).reshape(len(split), -1)
    within = np.vecdot(centred, centred) / (split.shape[1] * (n - 1))
    return np.sqrt((n * means.var(axis=1, ddof=1) / within + n - 1) / n)


def _ess(series: list[np.ndarray]) -> np.ndarray:
    """Effective sample sizes of arrays (parameter, chain, draw), a row for each."""
    size, n_chains, n = series[0].shape
    # Zeros after each chain let one dot product sum a lag over all the chains.
    padded = np.empty((len(series), size, n_chains, n + _LAGS[-1]))
    padded[..., n:] = 0
    means, spans = np.empty(padded.shape[:3]), np.empty(padded.shape[:2])
    for k, split in enumerate(series):
        values = split.astype(float, copy=False)
        means[k] = values @ np.ones(n) / n
        np.subtract(values, means[k, ..., None], out=padded[k, ..., :n])
        spans[k] = split.max(axis=(1, 2)) - split.min(axis=(1, 2)).astype(float)
    between = means.var(axis=2, ddof=1).ravel()
    padded = padded.reshape(-1, *padded.shape[2:])
    flat, total = padded.reshape(len(padded), -1), n_chains * n
    shifted = sliding_window_view(flat, flat.shape[1] - _LAGS[-1], axis=1)

    tau = np.ones(len(flat))
    rows = np.flatnonzero(spans >= np.finfo(float).resolution)
    sums = np.empty((len(flat), _LAGS[-1]))
    for start, stop in zip((0, *_LAGS), (*_LAGS, None), strict=True):
        if not rows.size:
            break
        if stop is None:
            products = _all_lagged_products(padded[rows, :, :n])
        else:
            for row in rows:
                np.vecdot(
                    shifted[row, 0], shifted[row, start:stop], sums[row, start:stop]
                )
            products = sums[rows, :stop]
        tau[rows], ended = _geyer(products / total, between[rows], n)
        tau[rows] = np.maximum(tau[rows], 1 / np.log10(total))
        rows = rows[~ended]
    return (total / tau).reshape(len(series), size)


def _all_lagged_products(centred: np.ndarray) -> np.ndarray:
    """For each lag, the products of draws that far apart, summed over the chains."""
    n = centred.shape[2]
    length = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(centred, length)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=1)
    return np.fft.irfft(power, length)[:, :n]


def _geyer(
    autocovariance: np.ndarray, between: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """The autocorrelation time by Geyer's initial monotone sequence, and whether that
    sequence ended within the lags given. Chains have ``n`` draws.
    """
    variance = autocovariance[:, :1]
    rho = 1 - (variance * n / (n - 1) - autocovariance) / (variance + between[:, None])
    rho[:, 0] = 1
    most = max((n - 1) // 2, 1)
    n_pairs = min(rho.shape[1] // 2, most)
    even = rho[:, : 2 * n_pairs : 2]
    pairs = even + rho[:, 1 : 2 * n_pairs : 2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    ended = ~counted[:, -1] | (n_pairs == most)
    counted[:, -1] = False
    tau = 2 * np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=counted) - 1
    # Of the pair that ends the sequence, the even lag may still count.
    last = np.arange(len(rho)), counted.sum(axis=1)
    tau += np.where((even[last] > 0) | (pairs[last] >= 0), even[last], 0)
    return np.where(np.isnan(pairs[:, 0]), np.nan, tau), ended
