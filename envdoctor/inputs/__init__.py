"""The doctor's side of `envdoctor data` and `envdoctor run`."""
