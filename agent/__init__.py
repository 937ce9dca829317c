"""Pure decisions: events, the ledger fold, budgets, templates, tools, prompts and verdicts."""
