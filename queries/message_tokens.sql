-- The size of one message that no logged usage covers. It is a lower bound, and is never added to `requests`.
--
-- message_id: The message.
-- session_id: Its session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- account: The account that its folder has in config.toml, or `default`.
-- project: The name of the project's folder.
-- branch: The git branch on which its session began.
-- kind: As in `messages`.
-- model: The model that wrote it or, for input, that answered it.
-- created_at: When it was logged or, if that is unknown, when its session began.
-- input_tokens: Its text or, for a reply, the results of its tool calls. Each counts once, though every later request sent it again.
-- output_tokens: For a reply: its text, its thinking and the arguments of its tool calls.
-- basis: `tokenized`, or `estimated` at four characters a token where some of the text is gone or too long to tokenize.
-- vocabulary: The tiktoken vocabulary that counted it.
-- is_approximate: It is estimated, or the vocabulary is not the model's own.
-- cost_usd: Those tokens at the API list price, in the base band. Null if the model is unknown or has no price.
-- price_source: Where its rates came from.
select
    message_id,
    session_id,
    root_session_id,
    agent,
    account,
    project,
    branch,
    kind,
    model,
    created_at,
    input_tokens,
    output_tokens,
    basis,
    vocabulary,
    is_approximate,
    cast(cast(cost_microdollars as decimal(18, 0)) * 0.000001 as decimal(18, 6)) as cost_usd,
    price_source
from staging.priced_messages
