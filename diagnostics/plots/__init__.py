"""Plots of fits, checks and ensembles."""
