"""What all kernels share: compiling and caching, vector operations and the thread pool."""
