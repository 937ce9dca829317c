"""One line for every database reach and refusal. It names the step; the statement itself is in the ledger."""

import logging

from agent.effects import Caller
from runtime.logs import log


def audit(caller: Caller, operation: str, outcome: str, **fields: object) -> None:
    log(
        logging.INFO,
        "audit",
        error=None,
        run_id=caller.run_id,
        user=caller.user,
        workflow_type=caller.workflow_type,
        connection=caller.connection.id,
        operation=operation,
        outcome=outcome,
        **fields,
    )
