"""`order`: two operations touch the same bytes, one of them writes, and nothing orders them."""
