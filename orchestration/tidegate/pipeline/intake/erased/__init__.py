"""Swaps erased people for their tokens in a file of any format: as it lands, and when `governance` erases."""
