"""Checking an installation from outside, with the caller's credentials. Nothing is stored."""
