// The agent "fixer" may add tests, but cannot make one pass by changing it.
@id("append-only-tests")
@reason("tests may be added, not changed")
forbid (
  principal == Agent::"fixer",
  action in [Action::"edit", Action::"move", Action::"delete"],
  resource in Directory::"tests"
);
