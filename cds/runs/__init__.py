"""Run directories, their typed records and their metrics."""
