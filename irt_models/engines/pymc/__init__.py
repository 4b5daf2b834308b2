"""The engines that sample the PyMC model itself."""
