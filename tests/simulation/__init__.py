"""The scheduler under faults, against a model API server on a simulated clock."""
