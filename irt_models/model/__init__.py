"""What is to be fitted: families, priors, structure, the PyMC model and the result."""
