"""The stages of a check that drive workers: gathering, building, probing, stressing and meeting other ranks."""
