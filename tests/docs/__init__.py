"""The manual's generated tables, and the checks of its links and examples."""
