"""Running a playbook's steps. Each step asks for ordinary operations."""
