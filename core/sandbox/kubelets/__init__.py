"""Simulated kubelets: one process that runs the pods of every node."""
