"""What the exported Python programs share: their table, their variables and brms's names. No density."""
