"""Fitted models as plain arrays, which predict under any version of scikit-learn.

The names of the classes and their fields are part of the saved format.
"""
