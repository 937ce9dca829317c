"""Evaluations, and what schedules start."""

from workflows.evaluation.evaluating import EvaluationWorkflow
from workflows.evaluation.scheduled import ScheduledWorkflow

WORKFLOWS: tuple[type, ...] = (EvaluationWorkflow, ScheduledWorkflow)
