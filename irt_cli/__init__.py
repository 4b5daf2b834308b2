"""The irt-ensemble command."""
