"""The read-only page that the scheduler serves, and the answers that it draws."""
