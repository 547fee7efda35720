"""Compares the nodes that Corral and the real kube-scheduler find feasible."""
