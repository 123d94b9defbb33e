// These hold whatever the flags are. A denial quotes the @reason of the policy that forbids.

@id("palisade:read")
@origin("built-in")
permit (principal, action in [Action::"read", Action::"list"], resource);

@id("palisade:parent-for-move")
@origin("built-in")
permit (principal, action in [Action::"create", Action::"delete"], resource in Pattern::"palisade:parent-for-move");

@id("palisade:undo-by-person")
@origin("built-in")
permit (principal, action in Action::"write", resource in Pattern::"palisade:undo-by-person");

@id("palisade:made-by-command")
@origin("built-in")
permit (principal, action in [Action::"edit", Action::"move", Action::"delete"], resource in Pattern::"palisade:made-by-command");

@id("palisade:gains-access")
@origin("built-in")
@reason("no entry may move to where more is allowed on it. A person can move it")
forbid (principal, action == Action::"move", resource in Pattern::"palisade:gains-access");

@id("palisade:outside")
@origin("built-in")
@reason("it is outside the served directories. list_allowed_directories shows them, and a person can add one to the server's arguments")
forbid (principal, action, resource in Pattern::"palisade:outside");

@id("palisade:state-directory")
@origin("built-in")
@reason("Palisade keeps its journal there, and never serves it")
forbid (principal, action, resource in Pattern::"palisade:state-directory");

@id("palisade:root")
@origin("built-in")
@reason("it is served by name, so it stays where it is")
forbid (principal, action in [Action::"move", Action::"delete"], resource in Pattern::"palisade:root");

@id("palisade:git")
@origin("built-in")
@reason("`.git` is never writable, and no rule lifts that")
forbid (principal, action in Action::"write", resource in Pattern::"palisade:git")
unless { resource in Pattern::"palisade:other-program" };

@id("palisade:secret-in-history")
@origin("built-in")
@reason("its repository tracks a file that may not be read, which git would show. A person can pass --allow-git-history")
forbid (principal, action in [Action::"read", Action::"write"], resource in Pattern::"palisade:secret-in-history");

@id("palisade:temporary")
@origin("built-in")
@reason("names that start with `.palisade-tmp-` are kept for unfinished writes")
forbid (principal, action, resource in Pattern::"palisade:temporary")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action == Action::"delete" };
