//! The home of ready-made model families, a module each. It holds none yet.
