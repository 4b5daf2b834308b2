"""A fit as tables of respondents and items."""
