"""What runs beside a session of Claude Code, Codex or Gemini CLI, and `join`, which sets it up."""
