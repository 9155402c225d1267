"""Reads facts. Whatever could hang or crash is called in a worker of the doctor's own interpreter."""
