-- A text's bytes, with each image or document that it stands for as the bytes of about as many tokens as one usually has.
case
    when contains(text, '[image]') or contains(text, '[document]')
        then strlen(text) + 6400 * (len(string_split(text, '[image]')) - 1) + 400000 * regexp_matches(text, '(?m)^\[document\]$')::int
    else strlen(text)
end
