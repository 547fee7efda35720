"""Seeded fuzzing of the parsers: each input gives a sound value or a clear error."""
