"""Guided lessons: steps that set the controls and ask a question, with every figure in their text computed."""

from explorer.dashboard.lessons.panel import get_step_view, render_lesson
from explorer.dashboard.lessons.texts import LESSONS

__all__ = ["LESSONS", "get_step_view", "render_lesson"]
