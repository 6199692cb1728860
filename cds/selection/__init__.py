"""Choose the demonstrations for each question."""
