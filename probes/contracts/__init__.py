"""Input contracts, for `data` and `run` alike. They use plain torch, and never feed the suspect kernel."""
