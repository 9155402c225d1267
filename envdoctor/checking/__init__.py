"""`envdoctor check`: what to probe, and running it. Not called `check`, which is the public function's name."""
