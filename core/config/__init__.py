"""ConfigMaps turned into validated settings."""
