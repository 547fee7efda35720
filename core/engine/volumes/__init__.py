"""Pods that wait, with a node chosen, for their volume claims to be bound."""
