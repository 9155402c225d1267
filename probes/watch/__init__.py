"""`envdoctor run`: the user's script, with the input contracts applied as it goes."""
