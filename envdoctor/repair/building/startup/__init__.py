"""The folder that a build has first on its PYTHONPATH."""
