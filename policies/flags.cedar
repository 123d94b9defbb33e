// Each of these holds when the flag in its @id is given. --full-access stands for the first four.

@id("--allow-create")
permit (principal, action == Action::"create", resource);

@id("--allow-edit")
permit (principal, action == Action::"edit", resource);

@id("--allow-move")
permit (principal, action == Action::"move", resource);

@id("--allow-delete")
permit (principal, action == Action::"delete", resource);

@id("--allow-rule-edits")
permit (principal, action == Action::"change_rules", resource);

@id("--readonly")
@reason("Palisade runs read-only. A person can remove that flag from its arguments")
forbid (principal, action in [Action::"write", Action::"change_rules"], resource);

@id("--read-only-dir")
@reason("its directory is served read-only. A person can serve it as a plain directory instead")
forbid (principal, action in Action::"write", resource in Pattern::"palisade:read-only-dir");

@id("--no-follow-symlinks")
@reason("it goes through a link. Use the real path, or a person can remove that flag")
forbid (principal, action, resource in Pattern::"palisade:through-link");
