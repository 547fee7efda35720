"""Pods in churn through one scheduler process, to show that it neither grows nor slows."""
