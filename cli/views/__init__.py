"""What the commands print. Foreign text goes through `cli.text` into a `Text`, and is never read as markup."""
