"""Device memory: what a kernel may touch, and the native code that checks and moves it."""
