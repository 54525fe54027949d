"""Reading written replies. No reply makes a parser raise, and its time grows in step with the reply's length."""
