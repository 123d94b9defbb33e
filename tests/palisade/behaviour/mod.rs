//! What the tools, the rules and the commands do.
