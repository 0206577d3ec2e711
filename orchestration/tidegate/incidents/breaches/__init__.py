"""The personal data check, and the register of breaches."""
