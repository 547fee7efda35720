"""Device claims: which devices there are, which are taken, and which a claim would get."""
