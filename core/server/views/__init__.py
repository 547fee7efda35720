"""The books as JSON and as totals, shared by REST, the metrics and the dashboard."""
