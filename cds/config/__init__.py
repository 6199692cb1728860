"""Validate a resolved config, and build the components that it names."""
