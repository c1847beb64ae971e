-- The command in the JSON of a shell tool's input.
coalesce(input ->> '$.command[#-1]', input ->> 'command', input ->> 'cmd')
