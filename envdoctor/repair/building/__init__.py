"""Builds from source: the toolchain, the commands for a reader, and the build itself."""
