"""What every namespace builds on: key names, the resolver, the block driver and the result store."""
