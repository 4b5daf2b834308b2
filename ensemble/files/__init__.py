"""Files of labelled rows and of votes, read for the commands."""
