"""The Corral scheduler and its command line."""
