"""Stands as compute-sanitizer. It runs the program, and then says what FAKE_SANITIZER tells it to."""

import argparse
import os
import subprocess
import sys

parser = argparse.ArgumentParser()
parser.add_argument("--tool", choices=["memcheck", "racecheck"], required=True)
parser.add_argument("--error-exitcode", type=int, default=0)
parser.add_argument("program", nargs=argparse.REMAINDER)
options = parser.parse_args()
behaviour = os.environ.get("FAKE_SANITIZER")

print("========= COMPUTE-SANITIZER", flush=True)
if behaviour == "refuses":
    print("========= Error: Device not supported.\n========= ERROR SUMMARY: 1 error")
    sys.exit(options.error_exitcode)
code = subprocess.call(options.program)
if behaviour == "finds":
    print("========= Invalid __global__ write of size 8 bytes\n========= ERROR SUMMARY: 1 error")
    sys.exit(options.error_exitcode)
if behaviour == "never-attaches":
    sys.exit(code)
if options.tool == "memcheck":
    print("========= ERROR SUMMARY: 0 errors")
else:
    print("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)")
sys.exit(code)
