"""The mode of the posterior, and draws from a normal approximation around it."""

import numpy as np
from scipy import linalg, optimize, sparse, special

from irt_models.panel.model import PRIOR_SD, Parameters, Poll, log_confusions

MOST_ITERATIONS = 1_000
# Among more voters than this, each is too small a part to move the others.
MOST_COUPLED = 3_000


def log_posterior(poll: Poll, parameters: Parameters) -> tuple[float, Parameters]:
    """That of `panel_model` up to a constant, and its gradient."""
    table = log_confusions(parameters, len(poll.shares))
    joint = poll.evidence(table) + poll.log_prior
    top = joint.max(axis=1, keepdims=True)
    belief = np.exp(joint - top)
    total = belief.sum(axis=1, keepdims=True)
    value = (top + np.log(total)).sum()

    said = (poll.votes.T @ (belief / total)).reshape(table.shape)
    excess = said - np.exp(table) * said.sum(axis=1, keepdims=True)
    by_skill = np.einsum("jzz->j", excess)
    slopes = {
        "common_skill": by_skill.sum(),
        "own_skill": by_skill,
        "bias": excess.sum(axis=2),
        "confusion": excess,
    }
    value -= sum(((x / PRIOR_SD[n]) ** 2).sum() for n, x in parameters.items()) / 2
    return value, {n: slopes[n] - x / PRIOR_SD[n] ** 2 for n, x in parameters.items()}


def find_mode(poll: Poll) -> tuple[Parameters, bool]:
    """The mode that is reached from equal voters, and whether the search converged."""
    n, k = poll.ballots.by_voter(poll.counts), len(poll.shares)
    # The search runs in units of a rough posterior standard deviation.
    information = {
        "common_skill": n.sum() / 10,
        "own_skill": n / 6,
        "bias": n[:, None] / (2.5 * k),
        "confusion": n[:, None, None] / (2.5 * k * k),
    }
    unit = (
        np.concatenate(
            [
                np.broadcast_to(information[name] + PRIOR_SD[name] ** -2, shape).ravel()
                for name, shape in poll.shapes.items()
            ]
        )
        ** -0.5
    )
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in poll.shapes.values()])

    def at(point: np.ndarray) -> Parameters:
        parts = zip(poll.shapes.items(), np.split(point * unit, ends), strict=False)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = log_posterior(poll, at(point))
        return -value, -unit * np.concatenate([np.ravel(s) for s in slopes.values()])

    found = optimize.minimize(
        objective,
        np.zeros(len(unit)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": MOST_ITERATIONS, "ftol": 1e-9},
    )
    return at(found.x), bool(found.success)


def draw_accuracy(
    poll: Poll, mode: Parameters, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws shaped (draw, voter), by Laplace's method in the skills.

    Biases and confusions stay at the mode: the skills make up for them, so they add
    little to the doubt about accuracy. The information is that of known classes, less
    the variance of the score over the unknown ones (Louis 1982).
    """
    ballots, size = poll.ballots, len(poll.ballots.voters)
    table = log_confusions(mode, len(poll.shares))
    belief = special.softmax(poll.evidence(table) + poll.log_prior, axis=1)
    recall = np.einsum("jzz->jz", np.exp(table))

    known, mean = np.zeros(size), np.zeros(len(ballots.item))
    is_coupled = size <= MOST_COUPLED

    def squared(values: np.ndarray) -> np.ndarray:
        if not is_coupled:
            return ballots.by_voter(values**2)
        scores = ballots.table(values)
        if 10 * scores.nnz > np.prod(scores.shape):
            scores = scores.toarray()
        product = scores.T @ scores
        return product.toarray() if sparse.issparse(product) else product

    lost = squared(mean)
    for z in range(len(poll.shares)):
        chance, right = belief[ballots.item, z], recall[ballots.voter, z]
        score = poll.counts * ((ballots.label == z) - right)
        known += ballots.by_voter(poll.counts * chance * right * (1 - right))
        mean += chance * score
        lost += squared(np.sqrt(chance) * score)
    lost -= squared(mean)

    own = np.full(size, PRIOR_SD["own_skill"] ** -2)
    common = PRIOR_SD["common_skill"] ** -2
    noise = rng.standard_normal((n_draws // 2, size))
    if is_coupled:
        prior = np.diag(own) - np.outer(own, own) / (common + own.sum())
        try:
            root = linalg.cholesky(prior + np.diag(known) - lost)
        except linalg.LinAlgError:  # no mode: the search says so, or stopped on a ridge
            root = linalg.cholesky(prior)
        noise = linalg.solve_triangular(root, noise.T).T
    else:
        noise /= np.sqrt(own + (known - lost).clip(0))
    # In pairs, so that chance does not part equal voters.
    noise = np.vstack([noise, -noise])
    odds = special.logit(recall.clip(1e-12, 1 - 1e-12))
    accuracy = np.zeros(noise.shape)
    for z, share in enumerate(poll.shares):
        accuracy += share * special.expit(odds[:, z] + noise)
    return accuracy
