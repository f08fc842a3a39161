"""What each ALU instruction computes, as one small function on scalars. See `operation.py`."""
