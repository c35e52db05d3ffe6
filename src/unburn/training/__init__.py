"""Training the networks. Only this package imports torch, and only the `train` command imports it."""
