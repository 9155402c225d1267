"""What --deep adds: repeats, memory pressure and copies between GPUs."""
