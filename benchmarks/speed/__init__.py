"""How long the samplers and the pruner take."""
