// Compiled by `palisade policy show`. Change the source that an @origin names, not this file.
// Palisade matches the patterns, and tells Cedar which Patterns a path is in.

// ==== Fixed policies and flags ====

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

@id("--allow-create")
@origin("--full-access")
permit (principal, action == Action::"create", resource);

@id("--allow-edit")
@origin("--full-access")
permit (principal, action == Action::"edit", resource);

@id("--allow-move")
@origin("--full-access")
permit (principal, action == Action::"move", resource);

@id("--allow-delete")
@origin("--full-access")
permit (principal, action == Action::"delete", resource);

// ==== Built-in defaults ====

@id("built-in:forbidden:.env")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.env");

@id("built-in:forbidden:.env.*")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.env.*");

// built-in: `!.env.{example,sample,template,dist}` takes its paths out of the `forbidden` Patterns that it outranks.

// built-in: `!.env.*.{example,sample,template,dist}` takes its paths out of the `forbidden` Patterns that it outranks.

@id("built-in:forbidden:id_rsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_rsa");

@id("built-in:forbidden:id_dsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_dsa");

@id("built-in:forbidden:id_ecdsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_ecdsa");

@id("built-in:forbidden:id_ed25519")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_ed25519");

@id("built-in:forbidden:.ssh/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.ssh/");

@id("built-in:forbidden:.aws/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.aws/");

@id("built-in:forbidden:.gnupg/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.gnupg/");

@id("built-in:forbidden:.netrc")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.netrc");

@id("built-in:forbidden:.git-credentials")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.git-credentials");

@id("built-in:ignore:.git")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:ignore:.git");

// ==== .gitignore ====

@id(".gitignore:ignore:/target/")
@origin(".gitignore:1")
forbid (principal, action, resource in Pattern::".gitignore:ignore:/target/");

@id(".gitignore:ignore:__pycache__/")
@origin(".gitignore:2")
forbid (principal, action, resource in Pattern::".gitignore:ignore:__pycache__/");

@id(".gitignore:ignore:*.snap.new")
@origin(".gitignore:3")
forbid (principal, action, resource in Pattern::".gitignore:ignore:*.snap.new");

// ==== AGENTS.md ====

@id("AGENTS.md:read_only:/Cargo.lock")
@origin("AGENTS.md:3")
forbid (principal, action in Action::"write", resource in Pattern::"AGENTS.md:read_only:/Cargo.lock");

@id("AGENTS.md:read_only:/LICENSE")
@origin("AGENTS.md:4")
forbid (principal, action in Action::"write", resource in Pattern::"AGENTS.md:read_only:/LICENSE");

// ==== examples/shop/.gitignore ====

@id("examples/shop/.gitignore:ignore:*.log")
@origin("examples/shop/.gitignore:1")
forbid (principal, action, resource in Pattern::"examples/shop/.gitignore:ignore:*.log");

// ==== examples/shop/AGENTS.md ====

@id("examples/shop/AGENTS.md:forbidden:secrets/**")
@origin("examples/shop/AGENTS.md:3")
forbid (principal, action, resource in Pattern::"examples/shop/AGENTS.md:forbidden:secrets/**");

@id("examples/shop/AGENTS.md:read_only:db/schema.sql")
@origin("examples/shop/AGENTS.md:5")
forbid (principal, action in Action::"write", resource in Pattern::"examples/shop/AGENTS.md:read_only:db/schema.sql");

// ==== fuzz/.gitignore ====

@id("fuzz/.gitignore:ignore:/target/")
@origin("fuzz/.gitignore:1")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/target/");

@id("fuzz/.gitignore:ignore:/corpus/")
@origin("fuzz/.gitignore:2")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/corpus/");

@id("fuzz/.gitignore:ignore:/artifacts/")
@origin("fuzz/.gitignore:3")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/artifacts/");

@id("fuzz/.gitignore:ignore:/coverage/")
@origin("fuzz/.gitignore:4")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/coverage/");

@id("fuzz/.gitignore:ignore:/Cargo.lock")
@origin("fuzz/.gitignore:5")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/Cargo.lock");

// ==== .palisade/policies/contract.cedar ====

@id(".palisade/policies/contract.cedar:keep-the-contract")
@origin(".palisade/policies/contract.cedar:2")
@reason("the schema and the fixed policies are edited in place, never removed")
forbid (principal, action in [Action::"move", Action::"delete"], resource)
when { resource in Directory::"schema" || resource in Directory::"policies" };
