"""Families of maths problems."""
