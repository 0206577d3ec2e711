"""Changing what is published: releases, restatements, rollbacks and withdrawals, and holds and waivers."""
