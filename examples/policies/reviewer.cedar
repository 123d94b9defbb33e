// The agent "reviewer" only reads, whatever the flags permit.
@id("reviewer")
@reason("a reviewer does not change files")
forbid (principal == Agent::"reviewer", action in Action::"write", resource);
