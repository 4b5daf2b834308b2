"""What the item and respondent tables are worth."""
