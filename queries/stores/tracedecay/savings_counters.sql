-- One row per project.
select path as project_path, tokens_saved as saved_tokens
from projects
