"""The table of weight methods."""

from ensemble.weighting.methods.constant import constant_method
from ensemble.weighting.methods.per_sample import PER_SAMPLE
from ensemble.weighting.methods.stacked import STACKED

WEIGHT_METHODS = {
    "posterior-mean": constant_method("posterior-mean"),
    "plug-in": constant_method("plug-in"),
    "per-sample": PER_SAMPLE,
    "stacked": STACKED,
}
