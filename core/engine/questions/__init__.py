"""What the engine can be asked. Nothing here changes the books."""
