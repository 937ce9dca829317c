"""One record per tool. Templates list tools; tools never list templates."""
