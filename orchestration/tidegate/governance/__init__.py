"""Retention, one person's export and erasure, and the audit log's reports."""
