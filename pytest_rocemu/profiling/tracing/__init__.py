"""Writes a trace in the formats of rocprofv3."""
