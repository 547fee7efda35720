"""Kubernetes objects and Corral's vocabulary, as plain typed values."""
