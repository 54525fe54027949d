"""Families of physics problems."""
