"""How objects are spelled in lists and watches: JSON, or protobuf for the kinds that are many."""
