"""The parameters of every model, and the distributions of their priors."""
