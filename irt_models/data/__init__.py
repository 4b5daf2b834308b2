"""Arrays, tables and files into the observed cells."""
