"""Events in, actions out: every scheduling decision, with no I/O and no clock."""
