"""Where a pod may go, and where is best."""
