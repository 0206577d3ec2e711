"""The handlers of access, privacy, the audit log and the stored state."""
