"""Collect the members' votes, grade them and count them."""
