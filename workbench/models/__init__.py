"""The models that the user has set up: their providers, chat, embeddings, and what each request costs."""
