"""Saving, loading, redacting, comparing and rendering reports."""
