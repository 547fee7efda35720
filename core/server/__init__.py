"""The scheduler process: wiring, REST and metrics."""
