"""Extract a program from a completion, run it against test cases, and time it."""
