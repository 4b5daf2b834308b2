"""Turn graded votes into vote weights."""
