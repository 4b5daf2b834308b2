"""The tuned sampler under a structure or learned priors."""
