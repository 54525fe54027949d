"""Synonyms, each with the surroundings in which the word has that sense and no other.

A word with no entry is never replaced, so technical terms are safe. `before` and `after` are patterns for the text on
each side of the word; a sentence's start reads as a line break.
"""
