"""Families of chemistry problems."""
