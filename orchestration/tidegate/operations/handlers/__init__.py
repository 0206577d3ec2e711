"""The function behind each operation: `handler(call, given) -> OperationResult`."""
