"""Save and load fitted ensembles."""
