"""A seeded simulation of the move rule. The tick's side is the real code, and the clusters are a model."""
