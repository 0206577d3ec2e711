"""SQL that converts one value to a contract's type exactly, or gives NULL."""
