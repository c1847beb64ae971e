"""The routes and shapes of tracedecay's dashboard, over our tables."""
