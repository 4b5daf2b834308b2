"""Chen and Ahn's Model 2, by Gibbs sampling."""
