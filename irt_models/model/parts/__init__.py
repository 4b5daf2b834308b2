"""What a problem is made of: parameters, their priors, and a structure as arrays."""
