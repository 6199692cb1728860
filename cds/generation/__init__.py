"""Turn prompts into completions."""
