"""`dataset=custom`: a task from a user-supplied table."""
