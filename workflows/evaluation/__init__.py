WORKFLOWS: tuple[type, ...] = ()
