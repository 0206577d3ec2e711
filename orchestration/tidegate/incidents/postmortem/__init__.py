"""An incident's postmortem: facts from the ledger, answers from people, in Markdown and HTML."""
