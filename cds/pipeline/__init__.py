"""The stages of a job. `actions.evaluate` calls them in order."""
