"""The engine on a snapshot or a trace, with a simulated clock."""
