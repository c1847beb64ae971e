-- The kind of a tool, by the names that the agents give it.
case
    when lower(name) in (
        'bash', 'shell', 'exec_command', 'shell_command', 'local_shell', 'write_stdin', 'run_shell_command',
        'execute_command', 'run_terminal_cmd', 'run_commands', 'terminal', 'powershell'
    ) then 'Bash'
    when lower(name) in (
        'edit', 'multiedit', 'notebookedit', 'apply_patch', 'patch', 'edit_file', 'replace', 'search_replace',
        'replace_in_file', 'apply_diff', 'str_replace', 'strreplace'
    ) then 'Edit'
    when lower(name) in ('write', 'write_file', 'write_to_file', 'create', 'create_file') then 'Write'
    when lower(name) in ('read', 'read_file', 'readfile', 'read_file_v2', 'read_files', 'view', 'view_file') then 'Read'
    when lower(name) in ('grep', 'rg', 'grep_search', 'search_file_content', 'search_files', 'codebase_search') then 'Grep'
    when lower(name) in ('glob', 'find', 'ls', 'list', 'list_dir', 'list_directory', 'list_files') then 'Glob'
    when lower(name) in ('task', 'agent', 'spawn_agent', 'new_task', 'delegate_task') then 'Task'
    when lower(name) in ('skill', 'webfetch', 'websearch', 'web_fetch', 'web_search', 'askuserquestion') then 'Tool'
    else 'Other'
end
