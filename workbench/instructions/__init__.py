"""What agents are told before any prompt: rule files, skills, saved prompts, subagents and MCP servers."""
