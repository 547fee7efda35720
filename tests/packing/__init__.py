"""The packing benchmark: how many GPUs each policy leaves unallocated at 100% demand."""
