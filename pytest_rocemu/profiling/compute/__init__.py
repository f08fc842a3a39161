"""rocprof-compute's workload folders.

Writing: `collection` chooses dispatches and counters, `writing` makes the files, and
`destination` puts them in the folder.
Reading: `workload` loads a folder, `metrics` evaluates it, and `report` prints it.
The reading side imports nothing of the emulator, so that it starts fast.
"""
