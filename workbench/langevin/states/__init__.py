"""Hidden behavioural states, each with a Langevin equation of its own."""
