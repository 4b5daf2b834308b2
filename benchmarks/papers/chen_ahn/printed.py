"""Figures printed in Chen and Ahn (2019), to set beside ours."""

import pandas as pd

# The true difficulties of Tables 2 and 4, by the distribution of the abilities.
DIFFICULTIES = {
    "normal": [
        *(-1.024, -0.934, -0.694, -0.464, 0.356),
        *(0.336, 0.616, 0.806, -0.074, 1.076),
    ],
    "skewed": [
        *(-9.075, -2.485, -3.395, -1.015, -0.075),
        *(0.165, 4.035, 6.485, -6.395, 11.755),
    ],
}

# Tables 1 and 3: correlation, MSE, MAE and variance ratio.
RECOVERY = {
    ("normal", "ability", "Model 1"): "0.86 / 0.97 / 0.96 / 0.97",
    ("normal", "ability", "Model 2"): "0.88 / 0.31 / 0.37 / 0.88",
    ("normal", "ability", "Model 3"): "0.87 / 0.91 / 0.96 / 1.9",
    ("normal", "difficulty", "Model 1"): "0.97 / 0.007 / 0.16 / 1.15",
    ("normal", "difficulty", "Model 2"): "0.99 / 0.003 / 0.05 / 0.99",
    ("normal", "difficulty", "Model 3"): "0.99 / 0.016 / 0.12 / 1.36",
    ("skewed", "ability", "Model 1"): "0.63 / 23 / 4.2 / 0.87",
    ("skewed", "ability", "Model 2"): "0.87 / 21.22 / 3.9 / 0.81",
    ("skewed", "ability", "Model 3"): "0.93 / 19.33 / 3.1 / 0.95",
    ("skewed", "difficulty", "Model 1"): "0.86 / 15.75 / 3.53 / 0.8",
    ("skewed", "difficulty", "Model 2"): "0.93 / 12.64 / 2.58 / 0.18",
    ("skewed", "difficulty", "Model 3"): "0.98 / 1.716 / 1.13 / 1.08",
}

# Table 6, under our names for the data sets.
ACCURACY = pd.DataFrame.from_dict(
    {
        "iris": [0.967, 0.962, 0.945, 0.932, 0.947, 0.954, 0.88],
        "bupa_liver": [0.703, 0.69, 0.693, 0.68, 0.62, 0.66, 0.59],
        "spectf": [0.91, 0.91, 0.88, 0.828, 0.861, 0.911, 0.865],
        "glass": [0.729, 0.766, 0.77, 0.63, 0.72, 0.72, 0.59],
        "vehicle": [0.74, 0.73, 0.75, 0.76, 0.63, 0.68, 0.53],
        "checkerboard": [0.88, 0.82, 0.96, 0.5, 0.58, 0.87, 0.5],
        "breast_tissue_4class": [0.85, 0.875, 0.88, 0.89, 0.82, 0.86, 0.85],
        "ilpd": [0.723, 0.712, 0.7, 0.71, 0.68, 0.7, 0.68],
        "haberman": [0.677, 0.668, 0.65, 0.74, 0.71, 0.73, 0.73],
        "ionosphere": [0.928, 0.926, 0.92, 0.886, 0.888, 0.923, 0.855],
        "multiangle": [0.92, 0.9, 0.96, 0.51, 0.83, 0.83, 0.49],
        "balance_scale": [0.815, 0.849, 0.623, 0.78, 0.59, 0.65, 0.73],
        "australian": [0.858, 0.865, 0.81, 0.76, 0.82, 0.83, 0.68],
        "ecoli": [0.833, 0.755, 0.65, 0.87, 0.8, 0.81, 0.829],
        "lenses": [0.738, 0.706, 0.725, 0.717, 0.708, 0.72, 0.725],
        "tae": [0.565, 0.468, 0.582, 0.511, 0.37, 0.43, 0.44],
        "lung_cancer": [0.5, 0.484, 0.5, 0.45, 0.43, 0.43, 0.2],
    },
    orient="index",
    columns=["Model 2", "RF", "GBDT", "SVM", "Tree", "Bagging", "LDA"],
)

# Table 7: wins and losses. They exceed the comparisons that Table 6 allows.
WINS = {
    "Model 2": "96 / 43",
    "RF": "80 / 57",
    "GBDT": "79 / 60",
    "Bagging": "68 / 73",
    "SVM": "71 / 66",
    "Tree": "50 / 91",
    "LDA": "44 / 98",
}

# In Table 5 but not in Table 6.
HIGH_DIMENSIONAL = ("lsvt", "scadi")
