"""What a GPU itself knows: mapped memory, code, queues of AQL packets, and signals.

Clients import the records and events too, so this file imports nothing.
"""
