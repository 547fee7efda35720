"""Pods with device claims: what they count for, and the writes before their Binding."""
