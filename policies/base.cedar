// These hold whatever the flags are. A denial quotes the @reason of the policy that forbids.

@id("palisade:read")
@origin("built-in")
permit (principal, action in [Action::"read", Action::"list"], resource);

@id("palisade:outside")
@origin("built-in")
@reason("it is outside the served directories. list_allowed_directories shows them, and a person can add one to the server's arguments")
forbid (principal, action, resource in Pattern::"palisade:outside");

@id("palisade:root")
@origin("built-in")
@reason("it is served by name, so it stays where it is")
forbid (principal, action in [Action::"move", Action::"delete"], resource in Pattern::"palisade:root");

@id("palisade:git")
@origin("built-in")
@reason("`.git` is never writable, and no rule lifts that")
forbid (principal, action in Action::"write", resource in Pattern::"palisade:git");

@id("palisade:temporary")
@origin("built-in")
@reason("names that start with `.palisade-tmp-` are kept for unfinished writes")
forbid (principal, action, resource in Pattern::"palisade:temporary");
