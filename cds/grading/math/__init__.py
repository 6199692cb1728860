"""Decide whether two mathematical answers have the same value."""
