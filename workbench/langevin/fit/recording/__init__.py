"""Which samples a fit takes, and what they are like."""
