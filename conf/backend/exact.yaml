# State vectors, without shots or noise.
name: exact
