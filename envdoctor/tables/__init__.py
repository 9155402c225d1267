"""Version and hardware tables, each with its source. What is read from the installation beats them."""
