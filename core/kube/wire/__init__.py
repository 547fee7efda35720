"""How objects are spelled on the wire: JSON, or protobuf for the kinds that are many."""
