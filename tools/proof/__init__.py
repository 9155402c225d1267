"""The hardware proof: envdoctor on a real GPU. See docs/hardware-proof.md."""
