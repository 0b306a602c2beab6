"""Running any network on this hardware: weights, devices, precision and kernels."""
