"""What each matrix instruction multiplies, and where in a wave's registers it finds that."""
