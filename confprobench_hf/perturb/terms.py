"""Words that carry a claim."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


COLOURS = word_set(
    """red orange yellow green blue purple violet pink brown black white gray grey cyan magenta gold golden silver beige
    tan teal maroon navy turquoise crimson indigo olive lime amber blond blonde bronze"""
)
