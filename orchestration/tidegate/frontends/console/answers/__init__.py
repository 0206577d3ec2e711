"""Answers that come without a sign-in: from consumers, Slack and PagerDuty. Each route checks a signature."""
