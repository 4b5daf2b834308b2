"""Measure newcomers against a fitted set of items."""
