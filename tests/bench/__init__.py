"""Benchmarks of Corral, kube-scheduler and the API server's ceiling on real control planes."""
