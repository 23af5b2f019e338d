"""Deciding whether two circuits are equal, at any width."""
