"""Extract a prediction from a completion and compare it with the reference. Loads no datasets."""
