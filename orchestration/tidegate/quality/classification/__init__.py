"""Which columns are classified, who may see them, and how they are masked."""
