"""Families of biology problems."""
