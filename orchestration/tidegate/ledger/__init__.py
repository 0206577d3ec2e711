"""The one source of truth: what arrived, what was judged and built, and what is published."""
