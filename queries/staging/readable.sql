-- A text as it is searched. Where it is a tool's input in JSON, its escapes are spelled out.
case
    when not (field = 2 and starts_with(text, '{') and contains(text, '\')) then text
    when not regexp_matches(text, '\\[^n"]') then replace(replace(text, '\n', chr(10)), '\"', '"')
    else replace(
        replace(replace(replace(replace(replace(replace(replace(
            replace(case when contains(text, '\u') then coalesce(try(json(text))::text, text) else text end, '\\', chr(1)),
            '\n', chr(10)), '\t', chr(9)), '\r', chr(13)), '\"', '"'), '\/', '/'), '\u0000', chr(0)), '\u001B', chr(27)
        ),
        chr(1),
        '\'
    )
end
