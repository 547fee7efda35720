"""The HTTP server: who may ask, and how an answer is worked out between decisions."""
