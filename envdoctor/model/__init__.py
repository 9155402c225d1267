"""Frozen data: facts, options, steps, needs and the report. Imports nothing else of envdoctor."""
