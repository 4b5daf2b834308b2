"""Benchmarks and studies. Run each from the checkout: python -m benchmarks.NAME."""
