"""Atomic writes, JSON Lines and hashing."""
