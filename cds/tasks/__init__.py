"""Datasets: each task loads its examples, builds prompts, and selects graders from cds.grading."""
