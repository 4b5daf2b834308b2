"""A family that the package lacks: logit(response) is Normal(eta, noise)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, roots_hermitenorm

from irt_models import Prior
from irt_models.model.families.base import CellTerms, Family, predictor
from irt_models.model.parts.parameters import POSITIVE, Parameter

NOISE = Parameter("noise", ("item",), Prior("LogNormal", mu=-0.5, sigma=0.5), POSITIVE)
NODES, WEIGHTS = roots_hermitenorm(32)


def moment(parameters, power):
    eta, noise = predictor(parameters), parameters["noise"]
    terms = (expit(eta + noise * node) ** power for node in NODES)
    return sum(map(np.multiply, WEIGHTS / WEIGHTS.sum(), terms))


@dataclass(frozen=True)
class LogitNormal(Family):
    own_parameters = (NOISE,)
    dtype = float

    def check(self, cells, variant):
        """Cells hold nothing but numbers from 0 to 1."""

    def observe(self, pm, response, eta, noise):
        pm.LogitNormal("response", eta, noise, observed=response, dims="cell")

    def log_density(self, parameters, response):
        noise = parameters["noise"]
        z = (logit(response) - predictor(parameters)) / noise
        scale = np.sqrt(2 * np.pi) * noise * response * (1 - response)
        return -(z**2) / 2 - np.log(scale)

    def mean(self, parameters):
        return moment(parameters, 1)

    def variance(self, parameters):
        return moment(parameters, 2) - moment(parameters, 1) ** 2

    def information(self, parameters):
        ratio = parameters.get("discrimination", 1.0) / parameters["noise"]
        return ratio**2 * np.ones_like(predictor(parameters))

    def draw(self, parameters, rng):
        return expit(rng.normal(predictor(parameters), parameters["noise"]))

    def encode(self, response):
        return logit(response)[np.newaxis]

    def cell_terms(self, xp, encoded, eta, noise):
        z = (encoded[0] - eta) / noise
        return CellTerms(
            -z * z / 2 - xp.log(noise),
            gradient=[z / noise, z * z - 1],  # in eta and in log(noise)
            information=[[1 / (noise * noise)], [0, 2]],
        )
