"""Gangs: pods that start all at once or not at all."""
