"""The study of Guo and others (2016)."""
